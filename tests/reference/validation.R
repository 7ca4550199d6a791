# R's answers for curves along a path or from a later time, and for scores with their intervals.
# Run `Rscript validation.R` in this folder; it writes validation.json.
suppressMessages({library(survival); library(riskRegression); library(cmprsk); library(jsonlite)})
exact <- coxph.control(eps = 1e-12, toler.chol = 5e-13)

at <- function(curves, times) {
  s <- summary(curves, times = times)
  list(times = times, survival = s$surv, lower = s$lower, upper = s$upper)
}

# pbcseq as load_pbcseq() gives it, with strata that a patient can move between.
visits <- transform(pbcseq, start = day, swollen = as.integer(edema > 0), w = 1 + id %% 3)
last <- !duplicated(visits$id, fromLast = TRUE)
visits$stop <- ifelse(last, visits$futime, c(visits$day[-1], NA))
visits$status <- as.integer(last & visits$status == 2)
path <- function(right, ties, weighted = FALSE) {
  visits$weight <- if (weighted) visits$w else 1
  f <- as.formula(paste("Surv(start, stop, status) ~", right))
  fit <- coxph(f, visits, weights = weight, ties = ties, control = exact, model = TRUE)
  curves <- lapply(c(2, 4, 7), function(one)
    at(survfit(fit, visits[visits$id == one, ], id = id), c(200, 900, 1500, 1900)))
  list(right = right, ties = ties, weighted = weighted, ids = c(2, 4, 7), curves = curves)
}

# No death falls on day 364.5, which start.time would count and given= would not.
given <- function(right, ties) {
  fit <- coxph(as.formula(paste("Surv(time, status) ~", right)), lung, ties = ties,
               control = exact, model = TRUE)
  curves <- lapply(1:3, function(row) {
    all <- survfit(fit, lung[c(1, 7, 9)[row], ], start.time = 364.5)
    at(all, c(400, 550, 730))
  })
  list(right = right, ties = ties, given = 364.5, rows = c(0, 6, 8), curves = curves)
}

# riskRegression scores the risks that survival's and cmprsk's own models predict.
score <- function(risks, formula, data, times, ...) {
  s <- Score(risks, formula, data, times = times, summary = "ipa", se.fit = TRUE, ...)
  own <- function(t) as.data.frame(t[t$model != "Null model", ])
  paired <- function(t) as.data.frame(t[t$reference != "Null model", ])
  list(times = times, auc = own(s$AUC$score), brier = own(s$Brier$score),
       auc_contrast = paired(s$AUC$contrasts), brier_contrast = paired(s$Brier$contrasts))
}

development <- transform(rotterdam, time = ifelse(recur == 1, rtime, dtime),
                         status = as.integer(recur | death))
validation <- transform(gbsg, time = rfstime)
times <- c(365.25, 3 * 365.25, 5 * 365.25)
rights <- list(small = "age + log1p(pgr)", large = "age + log1p(pgr) + log1p(nodes) + hormon")
fits <- lapply(rights, function(right)
  coxph(as.formula(paste("Surv(time, status) ~", right)), development, control = exact, model = TRUE))
risks <- lapply(fits, function(fit) 1 - t(summary(survfit(fit, validation), times = times)$surv))
lp <- predict(fits$large, validation)
until <- function(time) {
  y <- with(validation, Surv(time, status))
  c_of <- function(weights) {
    fit <- concordancefit(y, lp, reverse = TRUE, ymax = time, timewt = weights)
    c(fit$concordance, sqrt(drop(fit$var)))
  }
  ended <- Surv(pmin(validation$time, time), validation$status == 1 & validation$time <= time)
  slope <- coxph(ended ~ lp, robust = TRUE, control = exact)
  km <- summary(survfit(y ~ 1), times = time)
  list(concordance = c_of("n"), uno = c_of("n/G2"),
       calibration_slope = c(coef(slope), sqrt(drop(vcov(slope)))), observed = 1 - km$surv)
}
breast <- c(list(rights = rights, until = lapply(times, until), predicted = colMeans(risks$large)),
            score(risks, Hist(time, status) ~ 1, validation, times))
# Net benefit by its definition, from Kaplan-Meier among those above the threshold.
breast$net_benefit <- lapply(c(0.4, 0.5, 0.7), function(p) {
  above <- risks$large[, 3] >= p
  risk <- 1 - summary(survfit(Surv(time, status) ~ 1, validation[above, ]), times = times[3])$surv
  c(p, mean(above) * (risk - (1 - risk) * p / (1 - p)))
})

# mgus2, in whole months and so with many ties: fitted on odd ids and scored on even ones.
mgus <- transform(mgus2, time = ptime, status = ifelse(pstat == 1, 1, 2 * death))
mgus <- mgus[!is.na(mgus$mspike), ]
train <- mgus[mgus$id %% 2 == 1, ]; test <- mgus[mgus$id %% 2 == 0, ]
months <- c(60.5, 120.5, 200.5)
competing <- function(cause) {
  f <- Surv(time, factor(status)) ~ age + mspike
  states <- survfit(coxph(f, train, id = id, ties = "breslow", control = exact, model = TRUE), test)
  specific <- t(summary(states, times = months)$pstate[, , cause + 1])
  columns <- c("age", "mspike")
  fine <- crr(train$time, train$status, train[columns], failcode = cause, gtol = 1e-12)
  steps <- predict(fine, as.matrix(test[columns]))
  risks <- list(specific = specific, fine_gray = t(steps[findInterval(months, steps[, 1]), -1]))
  # The scored cause is renumbered 1: Score's standard error of the AUC is wrong for any other.
  test$status <- ifelse(test$status == 0, 0, 1 + (test$status != cause))
  c(list(cause = cause), score(risks, Hist(time, status) ~ 1, test, months, cause = 1))
}

write_json(list(
  versions = sapply(c("survival", "riskRegression", "cmprsk"),
                    function(p) as.character(packageVersion(p)), simplify = FALSE),
  paths = list(path("age + log(bili) + albumin", "efron"),
               path("age + log(bili) + strata(swollen)", "breslow"),
               path("sex + log(bili)", "efron", weighted = TRUE)),
  given = list(given("age + sex", "breslow"), given("age + strata(sex)", "efron")),
  breast = breast,
  competing = lapply(1:2, competing)
), "validation.json", digits = 10, auto_unbox = TRUE)
