"""The back end that traces with ptrace and seccomp, looks through /proc, and isolates with namespaces."""
