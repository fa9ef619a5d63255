// Package netns builds an isolated local network for tests, out of Linux's network namespaces. The network is a switch
// with machines on it. It needs root, iproute2 and nsenter. Each namespace belongs to a process that ends with the test
// binary, so none is left behind.
package netns
