# Writes codings.json: R's contrasts, and rms's restricted cubic splines with their knots.
# Run in this folder: Rscript codings.R
library(survival)
library(MASS)
suppressMessages(library(rms))

lung <- read.csv("../reference/data/lung.csv")
lung$arm <- factor(c("a", "b", "c", "d")[seq_len(nrow(lung)) %% 4 + 1])
lung$dose <- factor(c(4, 3, 2, 1)[seq_len(nrow(lung)) %% 4 + 1])

sides <- c(
  "C(arm, contr.sum)", "C(arm, sum)", "C(arm, helmert)", "C(arm, contr.poly)", "C(arm, contr.sdif)",
  "C(arm, contr.SAS)", "C(arm, contr.sum(4))", "C(arm, 'contr.helmert')", "C(arm, poly, 2)",
  "C(arm, contr.treatment(4, base = 2))", "C(dose, contr.treatment(4))", "C(arm, base = 3)",
  "C(arm, contr.treatment, base = 2)", "C(arm, contr.poly(4, scores = c(1, 2, 5, 9)))",
  "C(arm, cbind(c(1, -1, 0, 0), c(1, 1, -1, -1)))", "C(arm, matrix(c(3, -1, -1, -1), 4), how.many = 1)",
  "C(arm, contr.sum) * age", "C(arm, contr.sum):age", "C(arm, helmert) * C(factor(sex), sum)",
  "rcs(age, 4)", "rcs(wt_loss)", "rcs(age, c(50, 60, 75)) * sex"
)
matrices <- lapply(sides, function(side) {
  fit <- suppressWarnings(coxph(as.formula(paste("Surv(time, status) ~", side)), lung, x = TRUE, iter.max = 0))
  list(side = side, fit = unname(head(fit$x, 5)))
})

columns <- list(
  age = lung$age, first_50 = lung$age[1:50], karno = lung$ph_karno, meal = lung$meal_cal,
  floored = pmax(lung$time, 100), capped = pmin(lung$time, 600), both = pmin(pmax(lung$time, 100), 600),
  short = pmax(lung$time, 150)[1:80], loss = pmax(lung$wt_loss, 0)
)
knots <- lapply(columns, function(x) lapply(3:7, function(k) attr(suppressWarnings(rcs(x, k)), "parms")))
writeLines(jsonlite::toJSON(list(matrices = matrices, knots = knots), auto_unbox = TRUE, digits = I(12)), "codings.json")
