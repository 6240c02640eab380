# Fit Fine and Gray's model by cmprsk to each fold that competing.py wrote.
library(cmprsk)
given <- commandArgs(trailingOnly = TRUE)
times <- as.numeric(given[-(1:2)])
for (i in seq_len(as.integer(given[2])) - 1) {
  path <- function(name) file.path(given[1], sprintf(name, i))
  train <- read.csv(path("train%d.csv"))
  test <- as.matrix(read.csv(path("test%d.csv")))
  seconds <- system.time({
    fit <- crr(train$time, train$status, as.matrix(train[colnames(test)]), variance = FALSE)
    curves <- predict(fit, test)
  })[["user.self"]]
  risks <- t(curves[findInterval(times, curves[, 1]), -1])
  write.table(rbind(seconds, risks), path("risks%d.txt"), row.names = FALSE, col.names = FALSE)
}
