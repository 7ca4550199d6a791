# Rscript boosting.R TRAIN.csv TEST.csv STEPS NU: prints the CPU seconds, then each test row's risk.
suppressMessages({library(survival); library(mboost)})
given <- commandArgs(TRUE)
train <- read.csv(given[1])
formula <- reformulate(setdiff(names(train), c("time", "status")), quote(Surv(time, status)))
control <- boost_control(mstop = as.integer(given[3]), nu = as.numeric(given[4]))
seconds <- system.time(
  fit <- glmboost(formula, train, family = Cindex(), control = control)
)[["user.self"]]
cat(seconds, -predict(fit, read.csv(given[2])), sep = "\n")
