//go:build race

package consume

// slowdown is about how many times longer code takes under the race detector.
const slowdown = 20
