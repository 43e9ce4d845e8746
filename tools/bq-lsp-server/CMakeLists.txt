bq_add_tool(bq-lsp-server bq-lsp-server.cpp LINK BQPipelines)
