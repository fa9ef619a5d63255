// Package layers tests that the tree keeps the shape that docs/code.md describes: imports point one way, the product
// does not import the test harness, and the pure packages have no clock, socket, goroutine or randomness of their own.
package layers
