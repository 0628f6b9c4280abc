# Plans, executes and grades.
recrash_library(runner COLD SOURCES cell_parts.cpp cuda_cells.cpp device_workers.cpp excerpts.cpp execution.cpp
  gpus/card_lock.cpp gpus/given.cpp grade.cpp host_cells.cpp interpreter.cpp lookahead.cpp plan.cpp repeat.cpp
  sanitizer/command.cpp sanitizer/report.cpp shard.cpp supervisor.cpp suppressions.cpp upstream/builds.cpp
  upstream/choice.cpp virtual/card.cpp virtual/log.cpp virtual/logged_execution.cpp virtual/sieve.cpp virtual_cells.cpp
  warm_python.cpp workers.cpp
  USES recrash_fixture recrash_model PRIVATE deps::xml deps::zlib)
recrash_gather(UNIT_TESTS gpus/given_test.cpp runner_test.cpp sanitizer/report_test.cpp suppressions_test.cpp
  virtual/virtual_test.cpp)
