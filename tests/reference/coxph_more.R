# Further answers for some cases of coxph.json:  Rscript coxph_more.R  in this folder.

suppressMessages({library(survival); library(jsonlite)})
invisible(Sys.setlocale("LC_COLLATE", "C"))

wanted <- c("gbsg_quadratic", "veteran_strata", "heart_counting", "cgd_strata_cluster",
            "tied_integer_weights", "tied_real_weights")
cases <- Filter(function(case) case$name %in% wanted, read_json("coxph.json")$cases)

answers <- lapply(cases, function(case) {
  d <- read.csv(file.path("data", paste0(case$data, ".csv")), stringsAsFactors = TRUE)
  call <- bquote(coxph(.(as.formula(case$r_formula)), data = d, ties = .(case$ties), model = TRUE,
                       control = coxph.control(eps = 1e-12, toler.chol = 5e-13)))
  if (!is.null(case$weights)) call$weights <- bquote(as.double(.(as.name(case$weights))))
  fit <- eval(call)
  transforms <- c(rank = "rank", identity = "identity", log = "log")
  list(bic = BIC(fit),
       scaled_schoenfeld = unname(residuals(fit, "scaledsch")[1:5, ]),
       expected = unname(predict(fit, type = "expected")[1:10]),
       expected_new = unname(predict(fit, d[1:10, ], type = "expected")),
       zph = lapply(transforms, function(g) unname(cox.zph(fit, g)$table[, "chisq"])))
})
names(answers) <- vapply(cases, function(case) case$name, "")
write_json(answers, "coxph_more.json", auto_unbox = TRUE, digits = I(12))
