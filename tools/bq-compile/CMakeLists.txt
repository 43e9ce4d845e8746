bq_add_tool(bq-compile bq-compile.cpp LINK BQCompilerInput)
