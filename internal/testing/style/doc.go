// Package style has only tests. They hold the product's code to what CONTRIBUTING.md says
// under "The packages" and "Style".
package style
