# nnet's answers on the person-period table of the veteran data. Run `Rscript nnet.R` here.
library(nnet)

data <- read.csv("../reference/data/veteran.csv")
columns <- c("karno", "age", "trt")
standardise <- function(x) (x - mean(x)) / sqrt(mean((x - mean(x))^2))

answer <- function(hidden, decay, intervals, shares) {
  events <- data$time[data$status == 1]
  edges <- c(0, quantile(events, seq_len(intervals) / intervals, names = FALSE))
  last <- findInterval(data$time, edges, left.open = TRUE)
  row <- rep(seq_along(last), last)
  k <- sequence(last)
  dead <- data$status[row] * (k == last[row])
  seen <- pmin((data$time[row] - edges[k]) / diff(edges)[k], 1)
  weights <- if (shares) ifelse(dead == 1, 1, seen) else rep(1, length(k))
  x <- cbind(sapply(data[columns], standardise)[row, ], standardise(seq_len(intervals))[k])
  fit <- function(...) {
    nnet(x, dead, weights, size = hidden, decay = decay, entropy = TRUE, trace = FALSE, ...)
  }
  set.seed(1)
  given <- fit(Wts = runif(hidden * (ncol(x) + 2) + 1, -1, 1), maxit = 0, Hess = TRUE)
  list(
    hidden = hidden, decay = decay, intervals = intervals, shares = shares, edges = edges,
    weights = given$wts, value = given$value, hessian = given$Hessian,
    first_hazards = given$fitted.values[k == 1],
    minima = replicate(20, fit(maxit = 2000)$value)
  )
}

cases <- list(answer(2, 0.012, 5, FALSE), answer(3, 0.3, 10, TRUE))
versions <- list(R = as.character(getRversion()), nnet = as.character(packageVersion("nnet")))
jsonlite::write_json(
  list(versions = versions, columns = columns, cases = cases), "nnet.json",
  auto_unbox = TRUE, digits = I(17)
)
