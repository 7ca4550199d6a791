# mice and coxph on each table of a CSV file: the pooled coefficients, their limits and the CPU time.
# Rscript imputation.R tables.csv imputations
library(survival)
suppressMessages(library(mice))

given <- commandArgs(trailingOnly = TRUE)
tables <- read.csv(given[1], stringsAsFactors = TRUE, na.strings = "")
covariates <- setdiff(names(tables), c("table", "time", "status"))
formula <- reformulate(covariates, "Surv(time, status)")

analyse <- function(d, m) {
  d$hazard <- nelsonaalen(d, time, status)
  predictors <- make.predictorMatrix(d)
  predictors[, "time"] <- 0
  imputed <- mice(d, m = m, predictorMatrix = predictors, seed = 1, printFlag = FALSE)
  summary(pool(lapply(complete(imputed, "all"), function(each) coxph(formula, each))), conf.int = TRUE)
}
invisible(analyse(head(tables[tables$table == 0, -1], 500), 2))  # loads what it needs
answers <- lapply(split(tables[-1], tables$table), function(d) {
  seconds <- system.time(pooled <- analyse(d, as.integer(given[2])), gcFirst = FALSE)
  list(coef = pooled$estimate, lower = pooled$conf.low, upper = pooled$conf.high, seconds = sum(seconds[1:2]))
})
cat(jsonlite::toJSON(unname(answers), auto_unbox = TRUE, digits = 8))
