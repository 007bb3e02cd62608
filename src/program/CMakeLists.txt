ballast_library(program SOURCES program.cc step.cc USES ballast_base)
