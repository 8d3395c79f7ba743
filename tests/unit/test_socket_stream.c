/* Tests the out-of-band liveness probe that runs while a peer sends no data. */
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/net/socket_stream.h"
#include "tests/unit/suite.h"

typedef struct {
    int fd;
    const char *final_message;
} Peer;

static bool probe_stopping_peer(void *context, [[maybe_unused]] const struct pollfd *pending_poll,
                                GError **error)
{
    const Peer *peer = context;
    size_t size = strlen(peer->final_message);
    CU_ASSERT_EQUAL(write(peer->fd, peer->final_message, size), (ssize_t)size);
    return error_set(error, ERROR_UNREACHABLE, "the peer has stopped");
}

static bool probe_with_blocked_read(void *context, const struct pollfd *pending_poll,
                                    GError **error)
{
    int sockets[2];
    CU_ASSERT_EQUAL_FATAL(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets), 0);
    g_autoptr(SocketStream) probe_stream = socket_stream_new(sockets[0]);
    probe_stream->wait_options =
        (WaitOptions){.timeout_s = 60, .setting_name = "twin", .interrupt_pollfd = pending_poll};
    probe_stopping_peer(context, pending_poll, error);
    CU_ASSERT_EQUAL(socket_stream_read(probe_stream, &(char){0}, 1), 0);
    CU_ASSERT_EQUAL(probe_stream->failure->code, ERROR_CANCELLED);
    close(sockets[1]);
    return false;
}

static void assert_read_after_failed_probe(LivenessProbe liveness_probe, const char *final_message,
                                           const char *expected)
{
    int sockets[2];
    CU_ASSERT_EQUAL_FATAL(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets), 0);
    Peer peer = {sockets[1], final_message};
    g_autoptr(SocketStream) stream = socket_stream_new(sockets[0]);
    stream->wait_options =
        (WaitOptions){.liveness_probe = liveness_probe, .context = &peer, .probe_interval_ms = 1};
    char received_text[16] = "";
    size_t size = socket_stream_read(stream, received_text, sizeof received_text - 1);
    CU_ASSERT_STRING_EQUAL(size > 0 ? received_text : stream->failure->message, expected);
    close(peer.fd);
}

static void test_failed_probe_aborts_wait(void)
{
    assert_read_after_failed_probe(probe_stopping_peer, "", "the peer has stopped");
}

static void test_retains_reply_sent_during_probe(void)
{
    assert_read_after_failed_probe(probe_stopping_peer, "done", "done");
}

static void test_reply_interrupts_probe(void)
{
    assert_read_after_failed_probe(probe_with_blocked_read, "done", "done");
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"a failed probe aborts the wait", test_failed_probe_aborts_wait},
        {"a reply received during the probe is retained", test_retains_reply_sent_during_probe},
        {"a reply interrupts the probe", test_reply_interrupts_probe},
        CU_TEST_INFO_NULL,
    };
    return suite_run("link", tests);
}
