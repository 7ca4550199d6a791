# Writes time.json: coxph with tt(), survSplit and tmerge.
# Run in this folder: Rscript time.R
library(survival)
library(splines)

veteran <- read.csv("data/veteran.csv")
veteran$w <- 1 + seq_len(nrow(veteran)) %% 3
heart <- read.csv("data/heart.csv")
lung <- read.csv("data/lung.csv")

tt_case <- function(data, ours, theirs, tt, ties = "efron", weighted = FALSE) {
  d <- get(data)
  d$case <- if (weighted) d$w else 1
  fit <- coxph(as.formula(theirs), d, tt = tt, ties = ties, weights = case)
  list(data = data, formula = ours, ties = ties, weights = if (weighted) "w", coef = I(unname(coef(fit))),
       se = I(sqrt(diag(fit$var))), loglik = fit$loglik, score = fit$score,
       concordance = unname(fit$concordance["concordance"]))
}
v <- "Surv(time, status) ~ trt + karno + "
logged <- function(x, t, ...) x * log(t + 20)
steps <- function(x, t, ...) x * cbind(t > 30 & t <= 100, t > 100)
cases <- list(
  tt_case("veteran", paste0(v, "tt(karno, log(t + 20))"), paste0(v, "tt(karno)"), logged),
  tt_case("veteran", paste0(v, "tt(karno, log(t + 20))"), paste0(v, "tt(karno)"), logged, "breslow"),
  tt_case("veteran", paste0(v, "tt(karno, log(t + 20)) + strata(celltype) + offset(age / 100)"),
          paste0(v, "tt(karno) + strata(celltype) + offset(age / 100)"), logged),
  tt_case("veteran", paste0(v, "tt(karno, cut(t, c(0, 30, 100, Inf)))"), paste0(v, "tt(karno)"), steps),
  tt_case("veteran", "Surv(time, status) ~ tt(karno, cut(t, c(0, 90, Inf))) + strata(trt)",
          "Surv(time, status) ~ tt(karno) + strata(trt)", function(x, t, ...) x * cbind(t <= 90, t > 90)),
  tt_case("veteran", paste0(v, "tt(karno, ns(t, df = 3))"), paste0(v, "tt(karno)"), function(x, t, ...) x * ns(t, df = 3)),
  tt_case("veteran", paste0(v, "tt(karno, sqrt(t)) + tt(trt, t)"), paste0(v, "tt(karno) + tt(trt)"),
          list(function(x, t, ...) x * sqrt(t), function(x, t, ...) x * t)),
  tt_case("veteran", "Surv(time, status) ~ celltype + tt(celltype, log(t))", "Surv(time, status) ~ celltype + tt(celltype)",
          function(x, t, ...) model.matrix(~x)[, -1] * log(t)),
  tt_case("lung", "Surv(time, status) ~ wt_loss + ph_karno + tt(ph_karno, log(t))",
          "Surv(time, status) ~ wt_loss + ph_karno + tt(ph_karno)", function(x, t, ...) x * log(t)),
  tt_case("heart", "Surv(start, stop, event) ~ age + transplant + tt(transplant, log(t + 20))",
          "Surv(start, stop, event) ~ age + transplant + tt(transplant)", logged),
  tt_case("heart", "Surv(start, stop, event) ~ age + tt(age, cut(t, c(0, 30, 100, Inf)))",
          "Surv(start, stop, event) ~ age + tt(age)", steps)
)

# Weights, clusters and curves, on follow-up split at every event time.
veteran$id <- seq_len(nrow(veteran))
times <- sort(unique(veteran$time[veteran$status == 1]))
long <- survSplit(Surv(time, status) ~ ., veteran, cut = times)
expanded <- lapply(list(logged, function(x, t) x * (t > 100)), function(tt) {
  long$g <- tt(long$karno, long$time)
  fit <- coxph(Surv(tstart, time, status) ~ trt + karno + g, long, weights = w, cluster = id)
  path <- data.frame(tstart = c(0, head(times, -1)), time = times, status = 0, trt = 2, karno = 40, id = 1)
  path$g <- tt(40, times)
  list(coef = unname(coef(fit)), se = sqrt(diag(fit$var)), concordance = unname(fit$concordance[c("concordance", "std")]),
       martingale = unname(resid(fit, collapse = long$id, weighted = FALSE)[1:6]),
       survival = summary(survfit(fit, path, id = id), times = c(10, 100, 300))$surv)
})

columns <- function(d, ...) unname(as.list(d[c(...)]))
split <- list(
  lung = columns(survSplit(Surv(time, status) ~ ., lung[1:25, ], cut = c(455, 210, 1000), episode = "p"), "tstart", "time", "status", "p"),
  heart = columns(survSplit(Surv(start, stop, event) ~ ., heart[1:25, ], cut = c(1, 36, 300), episode = "p"), "start", "stop", "event", "p")
)

first <- pbcseq[!duplicated(pbcseq$id), c("id", "futime", "status", "age")]
merged <- tmerge(first[c("id", "age")], first, id = id, death = event(futime, status == 2))
merged <- tmerge(merged, pbcseq, id = id, bili = tdc(day, bili), chol = tdc(day, chol))
fit <- coxph(Surv(tstart, tstop, death) ~ age + log(bili) + log(chol), merged)
merge <- list(rows = nrow(merged), head = columns(merged[1:40, ], "id", "tstart", "tstop", "death", "bili", "chol"),
              n = fit$n, coef = unname(coef(fit)))

answers <- list(tt = cases, expanded = expanded, split = split, merge = merge)
writeLines(jsonlite::toJSON(answers, auto_unbox = TRUE, digits = I(12), null = "null", na = "null"), "time.json")
