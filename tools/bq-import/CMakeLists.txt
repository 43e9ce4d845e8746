bq_add_tool(bq-import bq-import.cpp LINK BQCompilerInput)
