# R's answers for the scores, and for Kaplan-Meier with weights and clusters.
# Run `Rscript scores.R` in this folder; it writes scores.json.
suppressMessages({library(survival); library(jsonlite)})

# The tests add the same columns.
read <- function(name) {
  d <- read.csv(file.path("data", paste0(name, ".csv")), na.strings = "")
  i <- seq_len(nrow(d)) - 1
  cbind(d, whole = 1 + i %% 3, fraction = 0.3 + (i %% 7) / 4, family = i %/% 3, arm = i %% 2)
}
tables <- list(veteran = read("veteran"), heart = read("heart"))
outcome <- function(name) with(tables[[name]],
  if (name == "heart") Surv(start, stop, event) else Surv(time, status))
column <- function(name, what) if (!is.null(what)) tables[[name]][[what]]

c_index <- function(data, risk, kind = "harrell", weights = NULL, strata = NULL, cluster = NULL,
                    tau = NULL) {
  case <- as.list(environment())
  given <- list(y = outcome(data), x = column(data, risk), reverse = TRUE, ymax = tau,
                timewt = if (kind == "uno") "n/G2" else "n", weights = column(data, weights),
                strata = column(data, strata), cluster = column(data, cluster))
  fit <- do.call(concordancefit, Filter(Negate(is.null), given))
  c(case, list(estimate = fit$concordance, se = sqrt(drop(fit$var))))
}

km <- function(data, weights, cluster = NULL) {
  case <- as.list(environment())
  y <- outcome(data); arm <- column(data, "arm"); w <- column(data, weights)
  fit <- if (is.null(cluster)) survfit(y ~ arm, weights = w)
         else survfit(y ~ arm, weights = w, cluster = column(data, cluster))
  s <- summary(fit, times = c(0.5, 8, 30, 100.5, 340))
  c(case, list(time = s$time, at_risk = s$n.risk, events = s$n.event, survival = s$surv,
               se = s$std.err, lower = s$lower, upper = s$upper))
}

veteran <- tables$veteran
log_rank <- function(rho, stratified) {
  f <- Surv(time, status) ~ celltype
  test <- survdiff(if (stratified) update(f, ~ . + strata(trt)) else f, veteran, rho = rho)
  list(rho = rho, stratified = stratified, statistic = test$chisq,
       observed = rowSums(as.matrix(test$obs)), expected = rowSums(as.matrix(test$exp)))
}

times <- c(8, 25, 51, 100, 200.5)
model <- coxph(Surv(time, status) ~ karno + age, veteran)
brier_case <- list(times = times, brier = brier(model, times = times, efron = TRUE)$brier,
                   survival = t(summary(survfit(model, veteran), times = times)$surv))

slope <- function(ties) list(ties = ties, slope = unname(coef(coxph(
  Surv(pmin(time, 100), status & time <= 100) ~ I(-karno / 50) + strata(trt), veteran,
  weights = fraction, ties = ties, eps = 1e-11))))

write_json(list(
  survival = as.character(packageVersion("survival")),
  concordance = list(
    c_index("veteran", "karno"),
    c_index("veteran", "karno", "uno"),
    c_index("veteran", "age", "uno", tau = 100),
    c_index("veteran", "karno", weights = "fraction", strata = "celltype", cluster = "family"),
    c_index("veteran", "karno", "uno", weights = "fraction"),
    c_index("veteran", "age", "uno", weights = "whole", strata = "trt", cluster = "family"),
    c_index("heart", "age"),
    c_index("heart", "age", weights = "fraction", strata = "surgery", cluster = "id")),
  km = list(km("veteran", "whole"), km("veteran", "fraction"), km("veteran", "whole", "family"),
            km("heart", "whole"), km("heart", "fraction", "id")),
  logrank = list(log_rank(0, FALSE), log_rank(1, FALSE), log_rank(0, TRUE), log_rank(0.5, TRUE)),
  brier = brier_case,
  slope = list(slope("efron"), slope("breslow"))
), "scores.json", digits = 12, auto_unbox = TRUE, null = "null")
