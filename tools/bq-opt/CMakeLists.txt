bq_add_tool(bq-opt bq-opt.cpp LINK BQPipelines)
