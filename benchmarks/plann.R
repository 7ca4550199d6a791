# Times nnet on a person-period table, for plann.py: Rscript plann.R TABLE HIDDEN DECAY REPEATS
library(nnet)

arguments <- commandArgs(trailingOnly = TRUE)
table <- as.matrix(read.csv(arguments[1]))
x <- table[, -(1:2)]

cat("seconds,loss\n")
for (seed in seq_len(as.integer(arguments[4]))) {
  set.seed(seed)
  time <- system.time(
    fit <- nnet(x, table[, "dead"], table[, "share"],
      size = as.integer(arguments[2]), decay = as.numeric(arguments[3]),
      entropy = TRUE, maxit = 5000, trace = FALSE
    )
  )
  cat(sprintf("%.3f,%.6f\n", time[["user.self"]] + time[["sys.self"]], fit$value))
}
