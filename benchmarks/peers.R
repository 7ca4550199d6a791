# Times R's packages for peers.py: Rscript peers.R FOLDER TIES THREADS JOB
# FOLDER holds arrays as raw doubles. The job prints its seconds; a path is also written to FOLDER.
library(survival)

arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
ties <- arguments[2]
clock <- if (arguments[3] == "1") c("user.self", "sys.self") else "elapsed"

read <- function(name) if (file.exists(name)) readBin(name, "double", file.size(name) / 8)

# The rule of timing.py. R's clock ticks in milliseconds, so quick calls are timed in batches.
fastest <- function(job) {
  times <- c()
  spent <- 0
  while (spent < if (length(times) < 3) 1 else 0.2) {
    calls <- if (length(times)) ceiling(0.05 / max(min(times), 1e-3)) else 1
    seconds <- sum(system.time(for (call in seq_len(calls)) answer <<- job(), FALSE)[clock])
    times <- c(times, seconds / calls)
    spent <- spent + seconds
  }
  min(times)
}

time <- read("time")
status <- read("status")
x <- if (file.exists("X")) {
  matrix(read("X"), length(time))
} else {
  size <- c(length(time), length(read("indptr")) - 1)
  Matrix::sparseMatrix(read("indices"), p = read("indptr"), x = read("data"), dims = size, index1 = FALSE)
}
y <- if (file.exists("start")) Surv(read("start"), time, status) else Surv(time, status)
if (file.exists("strata")) y <- glmnet::stratifySurv(y, read("strata") + 1)
weights <- read("weights")
lams <- read("lams")
alpha <- read("l1_ratio")

delayedAssign("rows", data.frame(x, time, status))
delayedAssign("fit", coxph(Surv(time, status) ~ ., rows, ties = ties, x = TRUE))
arm <- x[, 1] > 0
cox <- function() coxph(Surv(time, status) ~ ., rows, ties = ties)
residual <- function(type) function() residuals(fit, type)
curves <- function(...) summary(survfit(fit, rows[1:100, ], ...), quantile(time, 1:9 / 10))

jobs <- list(
  glmnet = function() {
    glmnet::glmnet(x, y, "cox", weights, alpha = alpha, lambda = lams, cox.ties = ties)
  },
  cv.glmnet = function() {
    glmnet::cv.glmnet(x, y, weights, lambda = lams, family = "cox", alpha = alpha, cox.ties = ties)
  },
  coxph = function() sqrt(diag(vcov(cox()))),
  concordance = function() concordancefit(y, x[, 1], reverse = TRUE),
  curves = function() curves(se.fit = FALSE),
  `curves with intervals` = curves,
  `fit and martingale` = function() residuals(cox(), "martingale"),
  `fit and deviance` = function() residuals(cox(), "deviance"),
  score = residual("score"),
  dfbeta = residual("dfbeta"),
  schoenfeld = residual("schoenfeld"),
  scaled_schoenfeld = residual("scaledsch"),
  test_ph = function() cox.zph(fit),
  `Kaplan-Meier` = function() summary(survfit(Surv(time, status) ~ arm), times = 0)$table,
  `Aalen-Johansen` = function() survfit(Surv(time, factor(status)) ~ arm)$std.err,
  Score = function() {
    riskRegression::Score(list(fit), Surv(time, status) ~ 1, rows, times = quantile(time, 1:3 / 4))
  },
  `log-rank` = function() survdiff(Surv(time, status) ~ arm)
)

job <- arguments[4]
if (startsWith(job, "survreg")) jobs[[job]] <- function() {
  sqrt(diag(vcov(survreg(Surv(time, status) ~ ., rows, dist = sub("survreg ", "", job)))))
}
if (grepl("glmnet", job)) invisible(loadNamespace("glmnet")) else invisible(rows)
if (!grepl("glmnet|survreg|coxph|Aalen", job)) invisible(fit)
if (job == "Score") suppressMessages(library(riskRegression))
set.seed(0)
cat(fastest(jobs[[job]]))
if (job == "glmnet") writeBin(as.vector(as.matrix(answer$beta)), "betas")
