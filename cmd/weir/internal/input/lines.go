package input

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"
	"unsafe"

	"github.com/tidwall/gjson"
)

var errBareCR = errors.New("it has a carriage return with no newline: save the file with LF or CRLF line ends")

type lineReader struct {
	lines
	separator []byte
	key       []byte
}

func (r *lineReader) Next(m *Message) (int, error) {
	line, err := r.next()
	if err == nil {
		err = r.parse(line, m)
	}
	return r.number, err
}

func (r *lineReader) parse(line []byte, m *Message) (err error) {
	*m = Message{Value: line}
	switch {
	case r.Raw:
	case !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0:
		return errors.New("it is not UTF-8 text: save the file as UTF-8, or send its bytes as they are with --raw")
	case bytes.IndexByte(line, '\r') >= 0:
		return fmt.Errorf("%w, or use --raw", errBareCR)
	}
	if len(r.separator) > 0 {
		var found bool
		if m.Key, m.Value, found = bytes.Cut(line, r.separator); !found {
			return fmt.Errorf("it has no key separator %q", r.separator)
		}
	} else if r.KeyField != "" {
		m.Key, err = r.field(line)
	}
	m.Tombstone = r.Tombstone != nil && string(m.Value) == *r.Tombstone
	return err
}

// field returns the text of a JSON string, and any other JSON value as it is written.
func (r *lineReader) field(line []byte) ([]byte, error) {
	if !gjson.ValidBytes(line) {
		return nil, errors.New("it is not JSON, which --key-field needs: each line must hold one whole object")
	}
	// GetBytes would allocate a copy of the result, which reuse copies anyway.
	text := unsafe.String(unsafe.SliceData(line), len(line))
	switch found := gjson.Get(text, r.KeyField); {
	case !found.Exists():
		return nil, fmt.Errorf("it has no field %q", r.KeyField)
	case found.Type == gjson.Null:
		return nil, nil
	case found.Type == gjson.String:
		return reuse(&r.key, found.Str), nil
	default:
		return reuse(&r.key, found.Raw), nil
	}
}

// reuse returns the bytes of text in the memory of buffer. They are never nil, which would be null.
func reuse(buffer *[]byte, text string) []byte {
	if *buffer = append((*buffer)[:0], text...); *buffer == nil {
		return []byte{}
	}
	return *buffer
}
