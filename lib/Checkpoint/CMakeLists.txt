bq_add_library(BQCheckpoint FileKind.cpp GgufFile.cpp GgufShards.cpp)
