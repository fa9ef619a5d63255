// Package netns builds a local network for tests out of Linux's network namespaces: boxes on a switch, with no
// way out. It needs root, iproute2 and nsenter. Each namespace lasts as long as a process that ends with the test
// binary, so none is ever left behind.
package netns
