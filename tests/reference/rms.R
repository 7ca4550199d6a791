# rms's contrasts, effects and tests. Run `Rscript rms.R` in this folder; it writes rms.json.
suppressMessages({library(survival); library(rms); library(jsonlite)})

d <- read.csv("data/pbc_complete.csv", stringsAsFactors = TRUE)
d <- transform(d, dead = status == 2, stage = factor(stage), family = id %/% 3)
d <- d[c("time", "dead", "age", "sex", "bili", "stage", "edema", "ascites", "albumin", "protime",
         "trt", "family")]
dd <- datadist(d)
options(datadist = "dd")

# `formula` is ours; rms needs its own spelling of a polynomial and of clusters.
cases <- list(
  list(formula = "rcs(age, 4) * sex + rcs(bili, 3) + factor(stage) + edema + ascites + log(albumin)",
       theirs = ~ rcs(age, 4) * sex + rcs(bili, 3) + stage + edema + ascites + log(albumin)),
  list(formula = "rcs(age, 3) * rcs(albumin, 3) + rcs(log(bili), 4) + protime + I(protime^2) + sex",
       theirs = ~ rcs(age, 3) * rcs(albumin, 3) + rcs(log(bili), 4) + pol(protime, 2) + sex),
  list(formula = "rcs(age, 5) + bili * albumin + sex + cluster(family)",
       theirs = ~ rcs(age, 5) + bili * albumin + sex, robust = TRUE)
)

answer <- function(case) {
  fit <- cph(update(case$theirs, Surv(time, dead) ~ .), d, x = TRUE, y = TRUE, eps = 1e-11)
  if (isTRUE(case$robust)) fit <- robcov(fit, d$family)
  tests <- anova(fit)
  effects <- if ("stage" %in% fit$Design$name) summary(fit, stage = "1") else summary(fit)
  effects <- effects[effects[, "Type"] == 1, ]
  one <- contrast(fit, list(age = 70, bili = 4, sex = "m"), list(age = 50, bili = 1, sex = "m"))
  list(
    formula = case$formula,
    anova = list(name = rownames(tests), statistic = tests[, 1], df = tests[, 2]),
    effects = list(name = rownames(effects), log = effects[, "Effect"],
                   lower = effects[, "Lower 0.95"]),
    contrast = unname(c(exp(c(one$Contrast, one$Lower, one$Upper)), one$Pvalue))
  )
}

# The effect of trt in each subgroup, from the model with the interaction.
subgroups <- lapply(list(sex = d$sex, stage = factor(pmax(as.integer(d$stage), 2)),
                         albumin = factor(d$albumin > median(d$albumin))), function(g) {
  control <- coxph.control(eps = 1e-11, toler.chol = 1e-12)
  each <- coxph(Surv(time, dead) ~ age + sex + g + g:trt, d, control = control)
  own <- grep("trt", names(coef(each)))
  R <- diff(diag(length(own)))
  change <- R %*% coef(each)[own]
  wald <- c(t(change) %*% solve(R %*% vcov(each)[own, own] %*% t(R), change))
  list(log = unname(coef(each)[own]), se = unname(sqrt(diag(vcov(each)))[own]),
       interaction = pchisq(wald, nrow(R), lower.tail = FALSE))
})

write_json(list(cases = lapply(cases, answer), subgroups = subgroups), "rms.json",
           digits = 12, auto_unbox = TRUE)
