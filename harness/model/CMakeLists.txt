# Cases, profiles, cells and runs, and their files.
recrash_library(model COLD SOURCES case.cpp case_library.cpp cell.cpp hazard.cpp profile.cpp project.cpp run.cpp
  run_folder.cpp stored_run.cpp strict_table.cpp suppressed.cpp upstream_table.cpp
  USES recrash_memory PRIVATE deps::toml)
