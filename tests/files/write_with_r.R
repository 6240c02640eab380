# Writes the files beside it with R and haven, so that the readers are tested on another program's.
library(haven)

d <- data.frame(
  id = c("007", "008", "009", "010"),
  age = c(61.5, 48, 70, NA),
  dose = c(0, 12.1, -3, 999),
  sex = c(1, 2, NA, 2),
  start = as.Date(c("2019-02-18", "2019-03-01", "2020-01-31", "2020-12-31")),
  days = c(420, 900, 31, 365),
  status = c(2, 1, 2, 1)
)
d$end <- d$start + d$days
d$seen <- as.POSIXct(paste(d$end, "12:00:00"), tz = "UTC")
attr(d$age, "label") <- "Age at diagnosis"

# SAS keeps no labels of values in these files.
words <- transform(d, sex = c("female", "male")[sex], status = status - 1, dose = c(0, 12.1, -3, NA))
attr(words$age, "label") <- "Age at diagnosis"
write_xpt(words, "registry.xpt", version = 5, name = "registry")
suppressWarnings(write_sas(words, "registry.sas7bdat"))

d$dose <- labelled(d$dose, c(Unknown = 999))
d$sex <- labelled(d$sex, c(female = 1, male = 2))
d$status <- labelled(d$status, c(Alive = 1, Dead = 2))
write_dta(d, "registry.dta")
write_sav(d, "registry.sav")
saveRDS(d, "labelled.rds")

d$sex <- as_factor(d$sex)
d$status <- d$status == 2
d$dose <- words$dose
d$days <- as.difftime(d$days / 7, units = "weeks")
saveRDS(d, "registry.rds")

grade <- factor(c("high", "low", NA), c("low", "mid", "high"), ordered = TRUE)
saveRDS(data.frame(grade, days = 9L, status = 1L), "ordered.rds")

# haven writes no catalog. ReadStat's C library wrote coded.sas7bcat, with SEXF: 1 female, 2 male.
coded <- data.frame(sex = c(2, 1), days = 9, status = 1)
attr(coded$sex, "format.sas") <- "SEXF"
suppressWarnings(write_sas(coded, "coded.sas7bdat"))

age <- labelled_spss(c(61, 999), na_values = 999)
saveRDS(data.frame(age, days = 9, status = 1), "spss.rds")
