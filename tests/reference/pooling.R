# Writes pooling.json: mice's imputations of lung, and what its pool() and D1() make of them.
# Run in this folder: Rscript pooling.R
library(survival)
suppressMessages(library(mice))

lung <- read.csv("data/lung.csv")[c("time", "status", "age", "sex", "ph_ecog", "meal_cal", "wt_loss")]
lung$ward <- seq_len(nrow(lung)) %% 57
imputed <- mice(lung, m = 6, seed = 1, printFlag = FALSE)

case <- function(fits, smaller = NULL) {
  pooled <- pool(fits)
  table <- summary(pooled, conf.int = TRUE)
  answer <- list(coef = table$estimate, se = table$std.error, df = table$df, fmi = pooled$pooled$fmi,
                 pvalue = table$p.value, lower = table$conf.low)
  if (!is.null(smaller)) answer$joint <- as.vector(D1(fits, smaller)$result[1, 1:4])
  answer
}
cases <- list(
  cox = case(with(imputed, coxph(Surv(time, status) ~ age + sex + meal_cal + wt_loss)),
             with(imputed, coxph(Surv(time, status) ~ age + sex))),
  cluster = case(with(imputed, coxph(Surv(time, status) ~ age + ph_ecog + log(meal_cal) + strata(sex) + cluster(ward)))),
  complete = case(with(imputed, coxph(Surv(time, status) ~ age + sex))),
  weibull = case(with(imputed, survreg(Surv(time, status) ~ sex + meal_cal + wt_loss)))
)
tests <- lapply(with(imputed, cox.zph(coxph(Surv(time, status) ~ age + meal_cal)))$analyses, `[[`, "table")
zph <- sapply(1:3, function(row) mitml:::.D2(sapply(tests, function(t) t[row, "chisq"]), tests[[1]][row, "df"]))
zph <- apply(zph, 2, function(d) pf(d$F, d$k, d$v, lower.tail = FALSE))
values <- lapply(imputed$imp[c("ph_ecog", "meal_cal", "wt_loss")], function(x) unname(t(x)))
writeLines(jsonlite::toJSON(list(values = values, cases = cases, zph = zph), digits = I(12)), "pooling.json")
