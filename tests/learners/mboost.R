# Writes mboost.json. Run `Rscript tests/learners/mboost.R` from the project's root; it takes minutes.
suppressMessages({library(survival); library(mboost)})
table <- function(name) read.csv(sprintf("tests/reference/data/%s.csv", name))

edge <- table("edge")
fit <- glmboost(Surv(time, status) ~ x1 + x2 + x3, edge, family = Cindex(sigma = 0.1),
                control = boost_control(mstop = 300, nu = 0.1))

# Every third row is held out. A higher score is better in mboost.
gbsg <- table("gbsg")
held <- seq_len(nrow(gbsg)) %% 3 == 1
long <- glmboost(Surv(rfstime, status) ~ . - pid, gbsg[!held, ], family = Cindex(sigma = 0.1),
                 control = boost_control(mstop = 5000, nu = 0.1))
score <- as.vector(predict(long, gbsg[held, ]))

jsonlite::write_json(list(
  version = as.character(packageVersion("mboost")),
  edge_coef = unname(coef(fit, which = 2:4)),
  gbsg_concordance = concordance(Surv(rfstime, status) ~ score, gbsg[held, ])$concordance
), "tests/learners/mboost.json", auto_unbox = TRUE, digits = 12, pretty = TRUE)
