# R's answers for competing risks, Kaplan-Meier's other limits and Nelson-Aalen.
# Run `Rscript competing.R` in this folder; it writes competing.json.
suppressMessages({library(survival); library(cmprsk); library(jsonlite)})

# tests/competing/cohorts.py makes the same tables. `cause` is 0 for a censoring.
extend <- function(d) {
  i <- seq_len(nrow(d)) - 1
  cbind(d, row = i, whole = 1 + i %% 3, fraction = 0.3 + (i %% 7) / 4, family = i %/% 3,
        entry = floor(d$time * (i %% 4) / 5))
}
relapse <- subset(colon, etype == 1); death <- subset(colon, etype == 2)
tables <- lapply(list(
  mgus2 = transform(mgus2, time = ptime, cause = ifelse(pstat == 1, 1, 2 * death)),
  pbc = transform(pbc, cause = status),
  # Whole years, so that ties are heavy.
  rotterdam = transform(rotterdam, time = ceiling(ifelse(recur == 1, rtime, dtime) / 365),
                        cause = ifelse(recur == 1, 1, 2 * death)),
  # Three causes: relapse with few or with many nodes, and death before it.
  colon = transform(relapse, cause = ifelse(status == 1, 1 + 2 * node4, 2 * death$status))
), extend)
horizons <- list(mgus2 = c(12, 120, 300), pbc = c(700, 2000, 4000), rotterdam = c(1, 5, 12),
                 colon = c(200, 1000, 2500))
rows <- c(1, 20, 100)
outcome <- function(status, late) sprintf("Surv(%stime, %s)", if (late) "entry, " else "", status)
formula_of <- function(status, right, late = FALSE) as.formula(paste(outcome(status, late), "~", right))
prepare <- function(data, weights = NULL) transform(tables[[data]], w = if (is.null(weights)) 1 else get(weights))
repeated <- function(d) d[rep(seq_len(nrow(d)), d$w), ]
complete <- function(d, right) d[complete.cases(d[all.vars(as.formula(paste("~", right)))]), ]

# risk, lower and upper are [cause][group x time].
aalen_johansen <- function(data, right, weights = NULL, late = FALSE, cluster = NULL, conf_type = "log") {
  case <- as.list(environment()); d <- prepare(data, weights)
  d$unit <- d[[if (is.null(cluster)) "row" else cluster]]
  fit <- survfit(formula_of("factor(cause)", right, late), d, weights = w, id = row, cluster = unit,
                 conf.type = conf_type)
  s <- summary(fit, times = horizons[[data]])
  by_cause <- function(x) t(x[, -1])
  c(case, list(times = horizons[[data]], risk = by_cause(s$pstate), se = by_cause(s$std.err),
               lower = by_cause(s$lower), upper = by_cause(s$upper)))
}

gray <- function(data, group, strata = NULL, rho = 0, weights = NULL) {
  case <- as.list(environment()); d <- repeated(prepare(data, weights))
  blocks <- if (is.null(strata)) rep(1, nrow(d)) else d[[strata]]
  tests <- cuminc(d$time, d$cause, d[[group]], blocks, rho = rho)$Tests
  c(case, list(statistic = tests[, "stat"], df = tests[, "df"]))
}

# coef and se are [cause][term], and risk is [cause][row][time].
cause_specific <- function(data, right, ties, weights = NULL, late = FALSE) {
  case <- as.list(environment()); d <- complete(prepare(data, weights), right)
  causes <- sort(unique(d$cause))[-1]; times <- horizons[[data]]
  control <- coxph.control(eps = 1e-12, toler.chol = 5e-13, iter.max = 50)
  fits <- lapply(causes, function(k) coxph(formula_of(paste("cause ==", k), right, late), d,
                                           weights = w, ties = ties, control = control, model = TRUE))
  risk <- array(NA, c(length(causes), length(rows), length(times)))
  if (ties == "breslow") {
    joint <- coxph(formula_of("factor(cause)", right, late), d, weights = w, id = row, ties = ties,
                   control = control, model = TRUE)
    stopifnot(all.equal(unname(coef(joint)), unname(unlist(lapply(fits, coef))), tolerance = 1e-8))
  }
  for (r in seq_along(rows)) {
    new <- d[rows[r], ]
    if (ties == "breslow" && !grepl("strata", right)) {
      risk[, r, ] <- t(summary(survfit(joint, new), times = times)$pstate[, 1, -1])
    } else {
      # The same matrix exponential on each cause's own hazard. Under Efron's rule, the multi-state
      # survfit of survival 3.8-12 gives hazards far below those of the same fits taken one by one.
      curves <- lapply(fits, survfit, newdata = new)
      steps <- sapply(curves, function(curve) diff(c(0, curve$cumhaz)))
      state <- c(1, 0 * causes)
      for (k in seq_len(nrow(steps))) {
        rates <- rbind(c(-sum(steps[k, ]), steps[k, ]), matrix(0, length(causes), length(state)))
        state <- drop(state %*% as.matrix(Matrix::expm(rates)))
        risk[, r, times >= curves[[1]]$time[k]] <- state[-1]
      }
    }
  }
  c(case, list(times = times, rows = d$row[rows], coef = t(sapply(fits, coef)),
               se = t(sapply(fits, function(f) sqrt(diag(f$var)))), risk = risk))
}

# crr has no weights, so whole ones repeat their rows. risk is [row][time].
fine_gray <- function(data, right, cause, weights = NULL) {
  case <- as.list(environment()); d <- complete(prepare(data, weights), right); times <- horizons[[data]]
  design <- function(d) model.matrix(as.formula(paste("~", right)), d)[, -1]
  all <- repeated(d)
  fit <- crr(all$time, all$cause, design(all), failcode = cause, gtol = 1e-12, maxiter = 50)
  curves <- predict(fit, design(d)[rows, ])
  c(case, list(times = times, rows = d$row[rows], coef = fit$coef, se = sqrt(diag(fit$var)),
               loglik = fit$loglik, risk = t(curves[findInterval(times, curves[, 1]), -1])))
}

# Nor has it strata or sampling weights. These fits are coxph's on the expanded table, in which a
# competing row goes on with weight G(t-) / G(T-), G being its stratum's.
fine_gray_expanded <- function(data, right, cause, strata, weights = NULL) {
  case <- as.list(environment()); d <- complete(prepare(data, weights), right); times <- horizons[[data]]
  d$block <- d[[strata]]
  long <- do.call(rbind, lapply(split(d, d$block), function(s) {
    km <- survfit(Surv(time, cause == 0) ~ 1, s, weights = w)
    before <- function(t) c(1, km$surv)[findInterval(t, km$time, left.open = TRUE) + 1]
    events <- sort(unique(s$time[s$cause == cause]))
    pairs <- expand.grid(i = which(!s$cause %in% c(0, cause)), t = events)
    pairs <- pairs[pairs$t > s$time[pairs$i], ]
    later <- s[pairs$i, ]
    later$w <- later$w * before(pairs$t) / before(later$time)
    later$entry <- pairs$t - 0.5; later$time <- pairs$t; s$entry <- 0
    rbind(s, later)
  }))
  fit <- coxph(formula_of(paste("cause ==", cause), paste(right, "+ strata(block)"), TRUE), long,
               weights = w, ties = "breslow", cluster = row, eps = 1e-11, model = TRUE)
  risk <- sapply(rows, function(r) 1 - summary(survfit(fit, d[r, ], se.fit = FALSE), times = times)$surv)
  c(case, list(times = times, rows = d$row[rows], coef = coef(fit), se_known_g = sqrt(diag(fit$var)),
               risk = t(risk)))
}

limits <- function(conf_type) {
  fit <- survfit(Surv(time, status) ~ trt, veteran, conf.type = conf_type)
  s <- summary(fit, times = c(10, 100, 400))
  list(conf_type = conf_type, lower = s$lower, upper = s$upper, median = unname(s$table[, 7:9]))
}
nelson_aalen <- function(fit, times) {
  s <- summary(fit, times = times)
  list(times = times, cumhaz = s$cumhaz, se = s$std.chaz)
}

writeLines(toJSON(list(
  aalen_johansen = list(
    aalen_johansen("mgus2", "sex"),
    aalen_johansen("mgus2", "sex", weights = "fraction", conf_type = "log-log"),
    aalen_johansen("mgus2", "1", late = TRUE, cluster = "family"),
    aalen_johansen("pbc", "sex", weights = "whole", conf_type = "plain"),
    aalen_johansen("rotterdam", "size"),
    aalen_johansen("colon", "rx", weights = "fraction", late = TRUE, cluster = "family")),
  gray = list(
    gray("mgus2", "sex"), gray("pbc", "edema", rho = 1), gray("rotterdam", "size", strata = "meno"),
    gray("colon", "rx", strata = "sex", weights = "whole")),
  cause_specific = list(
    cause_specific("mgus2", "age + sex + mspike", "breslow"),
    cause_specific("mgus2", "age + sex + mspike", "efron"),
    cause_specific("pbc", "age + log(bili) + albumin", "breslow", weights = "fraction"),
    cause_specific("pbc", "age + log(bili) + cluster(family)", "efron", late = TRUE),
    cause_specific("rotterdam", "age + size + nodes + strata(meno)", "efron", weights = "whole"),
    cause_specific("rotterdam", "age + size + strata(meno)", "breslow"),
    cause_specific("colon", "rx + age", "breslow", late = TRUE)),
  fine_gray = list(
    fine_gray("mgus2", "age + sex + mspike", 1), fine_gray("mgus2", "age + sex + hgb", 2),
    fine_gray("pbc", "age + log(bili) + albumin", 2), fine_gray("pbc", "age + edema", 1, "whole"),
    fine_gray("rotterdam", "age + size + nodes", 1), fine_gray("colon", "rx + age", 3)),
  fine_gray_expanded = list(
    fine_gray_expanded("mgus2", "age + mspike", 1, "sex"),
    fine_gray_expanded("rotterdam", "age + size", 2, "meno", "fraction")),
  limits = lapply(c("log", "log-log", "plain"), limits),
  nelson_aalen = list(
    veteran = nelson_aalen(survfit(Surv(time, status) ~ trt, veteran), c(10, 100, 400)),
    cgd = nelson_aalen(survfit(Surv(tstart, tstop, status) ~ treat, cgd, cluster = id), c(50, 200, 350)))
), digits = 11, auto_unbox = TRUE, null = "null", na = "null"), "competing.json")
