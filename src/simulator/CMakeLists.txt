ballast_library(simulator SOURCES chart.cc replay.cc USES ballast_base ballast_placement)
