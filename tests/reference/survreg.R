# R's answers for accelerated failure time models: survreg's, and flexsurv's under delayed entry.
# Run `Rscript survreg.R` in this folder; it writes data/veteran_visits.csv and survreg.json.
suppressMessages({library(survival); library(flexsurv); library(jsonlite)})

read <- function(name) read.csv(file.path("data", paste0(name, ".csv")), na.strings = "")

# The veteran trial, as if three deaths in four had been dated only to a period of 30 days.
visits <- read("veteran")
i <- seq_len(nrow(visits)) - 1
dated <- visits$status == 0 | i %% 4 == 0
before <- 30 * (visits$time %/% 30)
visits <- cbind(visits,
  left = ifelse(dated, visits$time, ifelse(before > 0, before, NA)),
  right = ifelse(visits$status == 0, NA, ifelse(dated, visits$time, before + 30)),
  floored = pmax(visits$time, 20), above = as.integer(visits$time >= 20),
  entry = floor(visits$time * (i %% 3) / 4), whole = 1 + i %% 3, fraction = 0.3 + (i %% 7) / 4,
  family = i %/% 3, shift = (i %% 5) / 10)
write.csv(visits, "data/veteran_visits.csv", row.names = FALSE, na = "")

levels <- c(0.1, 0.5, 0.9)
control <- survreg.control(rel.tolerance = 1e-13, maxiter = 100)

by_survreg <- function(data, formula, dist, weights = NULL) {
  case <- as.list(environment())
  d <- read(data)
  d$w <- if (is.null(weights)) 1 else d[[weights]]
  # As for coxph, weights that are not counts call for the sandwich.
  robust <- grepl("cluster", formula) || any(d$w != round(d$w))
  fit <- do.call(survreg, list(as.formula(formula), d, weights = quote(w), dist = dist,
                               robust = robust, control = control, model = TRUE))
  rows <- 1:6
  quantiles <- predict(fit, type = "uquantile", p = levels, se.fit = TRUE)
  c(case, list(
    n = nrow(fit$y), coef = I(unname(coef(fit))), scale = I(unname(fit$scale)),
    se = I(unname(sqrt(diag(fit$var)))),
    model_se = I(unname(sqrt(diag(if (robust) fit$naive.var else fit$var)))),
    loglik = fit$loglik, aic = AIC(fit),
    log_quantile = quantiles$fit[rows, ], log_quantile_se = quantiles$se.fit[rows, ],
    deviance = residuals(fit, "deviance")[rows], response = residuals(fit, "response")[rows],
    dfbeta = residuals(fit, "dfbeta", weighted = TRUE)[rows, , drop = FALSE]))
}

by_flexsurv <- function(data, formula, dist, weights = NULL, strata = NULL) {
  case <- as.list(environment())
  d <- read(data)
  d$w <- if (is.null(weights)) 1 else d[[weights]]
  name <- c(weibull = "weibull", lognormal = "lnorm", loglogistic = "llogis", exponential = "exp")
  other <- if (dist == "lognormal") "sdlog" else "shape"
  anc <- if (!is.null(strata)) setNames(list(reformulate(sprintf("factor(%s)", strata))), other)
  run <- function(...) do.call(flexsurvreg, list(as.formula(formula), anc = anc, data = d,
                                                 weights = quote(w), dist = name[[dist]], ...))
  rough <- run()
  fit <- run(inits = rough$res[, "est"],
             control = list(reltol = 1e-16, maxit = 5000, parscale = rough$res.t[, "se"],
                            ndeps = rep(1e-4, nrow(rough$res))))
  of_scale <- startsWith(rownames(fit$res.t), other)
  estimate <- unname(fit$res.t[, "est"])
  log_scale <- estimate[of_scale] * if (dist == "lognormal") 1 else -1
  if (!is.null(strata)) case$formula <- sprintf("%s + strata(%s)", formula, strata)
  curve <- summary(fit, newdata = d[1, ], t = c(30, 200), ci = FALSE, tidy = TRUE)
  c(case, list(
    coef = estimate[!of_scale] * if (dist == "exponential") -1 else 1,
    se = unname(fit$res.t[!of_scale, "se"]), loglik = fit$loglik, survival = curve$est,
    scale = I(if (any(of_scale)) exp(log_scale[1] + c(0, log_scale[-1])) else 1)))
}

dists <- c("weibull", "lognormal", "loglogistic", "exponential")
each <- function(fit, ...) lapply(dists, function(dist) fit(..., dist = dist))
v <- "veteran_visits"
interval <- "Surv(left, right, type = 'interval2') ~ karno + trt"
survreg_cases <- c(
  each(by_survreg, "lung", "Surv(time, status) ~ age + sex + ph_ecog"),
  each(by_survreg, v, interval),
  each(by_survreg, v, "Surv(floored, above, type = 'left') ~ karno + age"),
  list(
    by_survreg("lung", "Surv(time, status) ~ 1", "weibull"),
    by_survreg("lung", "Surv(time, status) ~ age + sex + strata(sex)", "weibull"),
    by_survreg("pbc", "Surv(time, status == 2) ~ age + log(bili) * sex", "loglogistic"),
    by_survreg("gbsg", "Surv(rfstime, status) ~ hormon + factor(grade) + pgr", "lognormal"),
    by_survreg("colon", "Surv(time, status) ~ sex + nodes + cluster(id)", "weibull"),
    by_survreg(v, "Surv(time, status) ~ karno + celltype + strata(celltype)", "lognormal"),
    by_survreg(v, "Surv(time, status) ~ karno + age", "weibull", "whole"),
    by_survreg(v, "Surv(time, status) ~ karno + age", "loglogistic", "fraction"),
    by_survreg(v, "Surv(time, status) ~ karno + offset(shift)", "weibull"),
    by_survreg(v, "Surv(time, status) ~ karno + offset(shift) + cluster(family)", "exponential"),
    by_survreg(v, "Surv(time, status) ~ karno + strata(trt) + cluster(family)", "weibull",
               "fraction"),
    by_survreg(v, paste(interval, "+ strata(prior) + offset(shift)"), "loglogistic", "whole")))
flexsurv_cases <- c(
  each(by_flexsurv, v, "Surv(entry, time, status) ~ karno + trt"),
  list(
    by_flexsurv("heart", "Surv(start, stop, event) ~ age + surgery + transplant", "weibull"),
    by_flexsurv(v, "Surv(entry, time, status) ~ karno", "lognormal", weights = "whole"),
    by_flexsurv(v, "Surv(entry, time, status) ~ karno", "loglogistic", strata = "trt")))

versions <- lapply(c(survival = "survival", flexsurv = "flexsurv"),
                   function(package) as.character(packageVersion(package)))
line <- function(x) toJSON(x, digits = I(11), auto_unbox = TRUE, null = "null", na = "null")
lines <- function(cases) paste0("[\n", paste(sapply(cases, line), collapse = ",\n"), "\n]")
cat(sprintf('{"versions": %s,\n"survreg": %s,\n"flexsurv": %s}\n', line(versions),
            lines(survreg_cases), lines(flexsurv_cases)), file = "survreg.json")
