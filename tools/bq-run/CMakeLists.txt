bq_add_tool(bq-run bq-run.cpp Invocation.cpp Npy.cpp LINK BQCompilerInput)
