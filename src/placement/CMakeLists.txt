ballast_library(placement SOURCES formats.cc placement.cc planner.cc USES ballast_base)
