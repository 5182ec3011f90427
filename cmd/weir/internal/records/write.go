// Package records is the JSON Lines format in which records load back byte for byte.
// It does without encoding/json, which allocates for each record and mends invalid UTF-8 silently.
package records

import (
	"encoding/base64"
	"strconv"
	"unicode/utf8"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/cmd/weir/internal/screen"
)

// Append appends a record as one line, without the newline. The line is safe on a terminal.
func Append(dst []byte, r *weir.Record) []byte {
	dst = appendField(append(dst, '{'), `"topic`, []byte(r.Topic))
	dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(r.Partition), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), r.Offset, 10)
	dst = strconv.AppendInt(append(dst, `,"timestamp":`...), r.Timestamp.UnixMilli(), 10)
	dst = appendField(dst, `,"key`, r.Key)
	dst = appendField(dst, `,"value`, r.Value)
	dst = append(dst, `,"headers":[`...)
	opening := `{"key`
	for name, value := range r.Headers.All() {
		dst = appendField(dst, opening, []byte(name))
		dst = append(appendField(dst, `,"value`, value), '}')
		opening = `,{"key`
	}
	return append(dst, "]}"...)
}

// appendField takes a field's name without its closing quote, since bytes that are not text add to it.
func appendField(dst []byte, opening string, data []byte) []byte {
	dst = append(dst, opening...)
	if data == nil {
		return append(dst, `":null`...)
	}
	if quoted, ok := AppendString(append(dst, `":`...), data); ok {
		return quoted
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, `_base64":"`...), data), '"')
}

// plain holds the bytes that stand for themselves in a JSON string.
var plain = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// AppendString appends text as a JSON string, and reports false if it is not UTF-8.
func AppendString(dst, text []byte) ([]byte, bool) {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case plain[c]:
			start := i
			for i+1 < len(text) && plain[text[i+1]] {
				i++
			}
			dst = append(dst, text[start:i+1]...)
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		default:
			r, size := utf8.DecodeRune(text[i:])
			if r == utf8.RuneError && size == 1 {
				return dst, false
			}
			if screen.Steers(r) {
				dst = append(dst, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
			} else {
				dst = append(dst, text[i:i+size]...)
			}
			i += size - 1
		}
	}
	return append(dst, '"'), true
}
