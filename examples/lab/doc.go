// Package lab holds the exercises of docs/lab.md. Their tests fail until they are solved, so they run only
// with -tags exercise. The test here shows that each fails for its reason, and passes with its solution.
package lab
