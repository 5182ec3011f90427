//go:build !race

package consume

const slowdown = 1
