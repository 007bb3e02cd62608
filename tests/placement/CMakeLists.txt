ballast_test(placement SOURCES ballast_json_test.cc planner_test.cc shares_test.cc USES ballast_placement_files)
