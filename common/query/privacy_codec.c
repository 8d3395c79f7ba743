#include "common/query/privacy_codec.h"

#include <float.h>

#include "common/base/double_codec.h"
#include "common/query/result_privacy.h"

void privacy_codec_pack(const QueryResult *result, Buffer *out)
{
    const ResultPrivacy *privacy = result->privacy;
    buffer_put_double(out, privacy->epsilon);
    buffer_put_double(out, privacy->delta);
    buffer_put_varint(out, privacy->release_number);
    buffer_put_varint(out, (uint64_t)privacy->released_us);
    buffer_put_varint(out, privacy->min_count);
    buffer_put_double(out, privacy->baskets_error);
    buffer_put_varint(out, privacy->is_per_person);
    for (size_t i = 0; i < query_result_get_size(result); i++) {
        buffer_put_double(out, result->standard_errors[i].count);
        buffer_put_double(out, result->standard_errors[i].antecedent);
        buffer_put_double(out, result->standard_errors[i].consequent);
    }
}

/* Reads a double, and sets the error flag of `in` unless the value is in [0, FLT_MAX]. */
static double read_magnitude(ByteReader *in)
{
    double value = byte_reader_read_double(in);
    if (value >= 0 && value <= FLT_MAX)
        return value;
    byte_reader_set_failed(in);
    return 0;
}

void privacy_codec_unpack(QueryResult *result, ByteReader *in)
{
    if (in->has_failed || !result->is_ranked) {
        byte_reader_set_failed(in);
        return;
    }
    ResultPrivacy *privacy = result->privacy = g_new(ResultPrivacy, 1);
    privacy->epsilon = read_magnitude(in);
    privacy->delta = read_magnitude(in);
    privacy->release_number = byte_reader_read_bounded(in, UINT32_MAX);
    privacy->released_us = (int64_t)byte_reader_read_varint(in);
    privacy->min_count = byte_reader_read_bounded(in, UINT32_MAX);
    privacy->baskets_error = (float)read_magnitude(in);
    privacy->is_per_person = byte_reader_read_bounded(in, 1);
    size_t pattern_count = query_result_get_size(result);
    result->standard_errors = budget_alloc(result->budget, pattern_count, sizeof(StandardErrors));
    for (size_t i = 0; result->standard_errors != nullptr && i < pattern_count; i++) {
        result->standard_errors[i].count = (float)read_magnitude(in);
        result->standard_errors[i].antecedent = (float)read_magnitude(in);
        result->standard_errors[i].consequent = (float)read_magnitude(in);
    }
}
