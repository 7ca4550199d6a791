# Writes matrices.json: R's design matrices for formulas on the lung data, at the fit and on new rows.
# Run in this folder: Rscript matrices.R
library(survival)
library(splines)

lung <- read.csv("../reference/data/lung.csv")
lung$arm <- c("a", "b", "c")[seq_len(nrow(lung)) %% 3 + 1]
lung$loss <- pmax(lung$wt_loss, 0)
new <- lung[c(2, 4, 6, 7), ]
new$age <- c(20, 39, 61.5, 95)

sides <- c(
  "ns(age, df = 4)", "ns(age, 1)", "ns(age, 2)", "ns(age, knots = c(55, 70), Boundary.knots = c(45, 75))",
  "ns(age, df = 3, Boundary.knots = c(45, 75))", "ns(loss, df = 5)", "ns(log(age), 3) + meal_cal",
  "bs(age, df = 5)", "bs(age)", "bs(age, knots = 60, degree = 2)", "bs(loss, df = 7)",
  "bs(age, degree = 1, df = 3)", "poly(age, 3)", "poly(age, 2, raw = T)", "poly(age, degree = 2) + meal_cal",
  "scale(age) + meal_cal", "scale(wt_loss, center = FALSE)", "scale(age, center = 60, scale = 10)",
  "arm:factor(sex)", "factor(sex) + arm:factor(sex)", "arm + factor(sex) + factor(sex):arm",
  "arm / age", "arm + age %in% arm", "age:arm + age:factor(sex)", "(age + arm + sex)^2", "(age + arm + sex)^3 - age:sex",
  "age * arm * factor(sex)", "arm * ns(age, 2)", "poly(age, 2):arm", "poly(age, 2):ns(ph_karno, 2)",
  "age * strata(sex)", "arm + age:strata(sex)", "relevel(factor(arm), ref = 'c')",
  "relevel(factor(ph_ecog), ref = 2)", "relevel(factor(ph_ecog), '2')", "factor(sex, levels = 2:1, labels = c('f', 'm'))",
  "cut(age, c(0, 55, 65, Inf))", "cut(age, c(20, 60, 95), right = FALSE, include.lowest = TRUE)",
  "I(-age^2 / 2^-1) + I(2 * age %% 7) + I(age %/% 10) + log(age, 2) + sqrt(age)",
  "I(!sex == 1 & age > 60 | arm %in% c('a', 'b')) + as.numeric(arm != 'b') + pmin(age, 70, ph_karno)",
  "ifelse(is.na(meal_cal), 900, meal_cal) + ifelse(sex == 1, wt_loss, 0)",
  "age:I(sex == 1)", "I(sex == 1) / age", "arm / I(age > 60)", "I(age > 60) / arm", "I(sex == 1):I(age > 60)",
  "age * I(sex == 1)", "ph_karno:I(wt_loss > 5)", "ns(age, 2):as.logical(sex - 1)",
  "interaction(arm, sex)", "age + strata(interaction(arm, sex))", "cut(age, seq(0, 100, by = 50))",
  "ns(age, knots = seq(from = 50, to = 70, length.out = 3))", "ns(age, knots = seq(60.1, 60.3, 0.1))"
)

cases <- lapply(sides, function(side) {
  fit <- suppressWarnings(coxph(as.formula(paste("Surv(time, status) ~", side)), lung, x = TRUE, iter.max = 0))
  list(side = side, n = fit$n, columns = I(colnames(fit$x)), fit = unname(head(fit$x, 6)),
       new = unname(suppressWarnings(model.matrix(fit, data = new))[, , drop = FALSE]))
})
lines <- vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE, digits = I(13))
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "matrices.json")
