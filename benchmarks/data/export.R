# Writes flchain.csv, nafld1.csv and nwtco.csv from the R package survival: Rscript export.R FOLDER
# Each keeps the outcome and the baseline covariates, on the rows where all are known.
library(survival)
folder <- commandArgs(trailingOnly = TRUE)[1]
export <- function(name, table) {
  write.csv(na.omit(table), file.path(folder, paste0(name, ".csv")), row.names = FALSE, quote = FALSE)
}
export("flchain", with(flchain, data.frame(
  time = futime, status = death, age, sex, sample_yr = sample.yr, kappa, lambda,
  flc_grp = flc.grp, creatinine, mgus
)))
export("nafld1", with(nafld1, data.frame(time = futime, status, age, male, weight, height, bmi = round(bmi, 3))))
export("nwtco", with(nwtco, data.frame(time = edrel, status = rel, study, histol, instit, stage, age)))
