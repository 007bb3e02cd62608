ballast_library(program SOURCES program.cc USES ballast_base)
