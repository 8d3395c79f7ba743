import signal

# A shell starts background jobs with SIGINT ignored, which would disable the cancellation test.
signal.signal(signal.SIGINT, signal.default_int_handler)
