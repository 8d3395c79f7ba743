/* common/sources/file_format_list.h: the list of all file formats. */
#pragma once

/*
 * Each FORMAT(name) is a value of the "source-format" option, and refers to a FileFormat variable
 * `name_file_format`, which the reader's source file defines. If two formats match a file equally
 * well, the earlier one is used.
 */
#define FOR_EACH_FILE_FORMAT(FORMAT)                                                               \
    FORMAT(xlsx)                                                                                   \
    FORMAT(parquet)                                                                                \
    FORMAT(json)                                                                                   \
    FORMAT(gspan)                                                                                  \
    FORMAT(sdf)                                                                                    \
    FORMAT(tudataset)                                                                              \
    FORMAT(arff)                                                                                   \
    FORMAT(spmf)                                                                                   \
    FORMAT(graphml)                                                                                \
    FORMAT(xml)                                                                                    \
    FORMAT(csv)                                                                                    \
    FORMAT(fimi)
