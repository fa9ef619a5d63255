// Package languages tests the clients for Python and Node against real gateways and members, and runs their documentation.
// The tests need Linux, python3 with pip, node, npm, git and curl. They run only if TEST_CLIENTS is set, as .ci/clients does.
package languages
