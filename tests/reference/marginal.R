# Standardised risks and their differences, from riskRegression's ate.
# Run `Rscript marginal.R` in this folder; it writes marginal.json.
suppressMessages({library(survival); library(riskRegression); library(prodlim); library(jsonlite)})

# The tests make the same tables. ate multiplies 1 - hazard over a cause-specific model's steps, where
# survfit takes an exponential; with no ties the two are within 5e-4.
deaths <- subset(colon, etype == 2)
untied <- transform(mgus2, time = ptime + id / 1e4, cause = ifelse(pstat == 1, 1, 2 * death))

case <- function(name, fit, data, treatment, times, cause = NA) {
  a <- ate(fit, data = data, treatment = treatment, times = times, cause = cause, verbose = FALSE)
  levels <- levels(data[[treatment]])
  risks <- a$meanRisk[order(match(a$meanRisk$treatment, levels), a$meanRisk$time)]
  differences <- a$diffRisk[a$diffRisk$A == levels[1]]
  differences <- differences[order(match(differences$B, levels), differences$time)]
  columns <- function(table) as.list(as.data.frame(table)[c("estimate", "lower", "upper")])
  list(name = name, times = times, risk = columns(risks), difference = columns(differences))
}
cox <- function(right, ties = "efron") {
  formula <- as.formula(paste("Surv(time, status) ~", right))
  fit <- eval(bquote(coxph(.(formula), deaths, ties = .(ties), x = TRUE)))
  c(case("colon", fit, deaths, "rx", c(365, 1826)), list(right = right, ties = ties))
}
causes <- CSC(Hist(time, cause) ~ sex + age, untied)

writeLines(toJSON(list(cases = list(
  cox("rx + age + node4 + extent"),
  cox("rx * age + strata(sex)", "breslow"),
  cox("strata(rx) + age + node4"),
  c(case("mgus2", causes, untied, "sex", c(60, 180), 1), list(right = "sex + age", cause = 1)),
  c(case("mgus2", causes, untied, "sex", c(60, 180), 2), list(right = "sex + age", cause = 2))
)), digits = 9, auto_unbox = TRUE), "marginal.json")
