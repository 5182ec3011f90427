package input

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir-stream/weir/cmd/weir/internal/records"
	"github.com/weir-stream/weir/cmd/weir/internal/screen"
)

// Rows reads CSV text, and skips rows in which every cell is blank.
type Rows struct {
	csv     *csv.Reader
	source  io.LimitedReader
	longest int64
	line    int
}

// NewRows takes text from Text. A row may be about as long as longest, in bytes.
func NewRows(text io.Reader, delimiter rune, longest int) *Rows {
	r := &Rows{source: io.LimitedReader{R: text}, longest: int64(longest) + readSize}
	r.csv = csv.NewReader(&r.source)
	r.csv.Comma, r.csv.FieldsPerRecord, r.csv.ReuseRecord = delimiter, -1, true
	return r
}

// Next returns cells that are valid until the next call, and the line that they or the error
// come from. At the end the error is io.EOF.
func (r *Rows) Next() (cells []string, line int, err error) {
	for {
		r.source.N = r.longest
		cells, err = r.csv.Read()
		syntax, malformed := errors.AsType[*csv.ParseError](err)
		if r.line++; malformed {
			r.line = syntax.StartLine
		} else if err == nil {
			r.line, _ = r.csv.FieldPos(0)
		}
		switch {
		case r.source.N <= 0:
			return nil, r.line, errors.New("the row is too long, or a quote is never closed")
		case malformed:
			return nil, r.line, fmt.Errorf("%w: check the quotes, and that cells are separated by %q", syntax.Err, r.csv.Comma)
		case err != nil:
			return nil, r.line, err
		case slices.ContainsFunc(cells, func(cell string) bool { return !utf8.ValidString(cell) || strings.IndexByte(cell, 0) >= 0 }):
			return nil, r.line, errors.New("it is not UTF-8 text: save the file as CSV in UTF-8")
		case slices.ContainsFunc(cells, isFilled):
			return cells, r.line, nil
		}
	}
}

func isFilled(cell string) bool { return strings.TrimSpace(cell) != "" }

// TrimCells drops the blank cells that spreadsheets leave at the end of a row, but keeps at least some.
func TrimCells(cells []string, keep int) []string {
	for len(cells) > keep && !isFilled(cells[len(cells)-1]) {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// csvReader turns each row into a JSON object of strings, named by the first row.
type csvReader struct {
	Options
	rows *Rows

	names                  []string
	openings               [][]byte // the JSON that comes before each cell
	headerLine             int
	keyColumn, valueColumn int // or -1
	key, value             []byte
}

func newCSV(text io.Reader, o Options) *csvReader {
	o.Delimiter = cmp.Or(o.Delimiter, ',')
	return &csvReader{Options: o, rows: NewRows(text, o.Delimiter, 2*o.MaxBytes)}
}

func (r *csvReader) Next(m *Message) (int, error) {
	cells, line, err := r.rows.Next()
	if err != nil {
		return line, err
	}
	if r.names == nil {
		if r.headerLine, err = line, r.readHeader(TrimCells(cells, 0)); err != nil {
			return line, err
		}
		return r.Next(m)
	}
	if cells = TrimCells(cells, len(r.names)); len(cells) != len(r.names) {
		return line, fmt.Errorf("it has %s, but line %d, which must be the header, names %s",
			screen.Count(len(cells), "cell"), r.headerLine, screen.Count(len(r.names), "column"))
	}
	*m = Message{}
	if r.keyColumn >= 0 {
		m.Key = reuse(&r.key, cells[r.keyColumn])
	}
	if r.valueColumn >= 0 {
		m.Value = reuse(&r.value, cells[r.valueColumn])
		m.Tombstone = r.Tombstone != nil && cells[r.valueColumn] == *r.Tombstone
		return line, nil
	}
	r.value = r.value[:0]
	for i, cell := range cells {
		r.value, _ = records.AppendString(append(r.value, r.openings[i]...), []byte(cell))
	}
	r.value = append(r.value, '}')
	m.Value = r.value
	return line, nil
}

func (r *csvReader) readHeader(cells []string) (err error) {
	if strings.HasPrefix(cells[0], "sep=") {
		return errors.New("it is a spreadsheet's hint, not the header: remove it, and use --delimiter")
	}
	if i := strings.IndexAny(cells[0], ",;\t|"); len(cells) == 1 && i >= 0 {
		return fmt.Errorf("the header is one cell that contains %q: if that separates the columns, add --delimiter %[1]q", cells[0][i])
	}
	// Spaces are part of a cell, unless the header is written "a, b" too.
	r.rows.csv.TrimLeadingSpace = len(cells) > 1 && strings.HasPrefix(cells[1], " ") && r.Delimiter != '\t'
	seen := make(map[string]bool, len(cells))
	for i, cell := range cells {
		name := strings.TrimSpace(cell)
		switch {
		case strings.Contains(name, "\r"):
			return errBareCR
		case name == "":
			return fmt.Errorf("column %d has no name: the first row must be the header", i+1)
		case seen[name]:
			return fmt.Errorf("two columns are named %.40q: the first row must be the header", name)
		}
		r.names, seen[name] = append(r.names, name), true
		opening, _ := records.AppendString([]byte{','}, []byte(name))
		r.openings = append(r.openings, append(opening, ':'))
	}
	r.openings[0][0] = '{'
	if r.keyColumn, err = r.column(r.KeyField); err == nil {
		r.valueColumn, err = r.column(r.ValueField)
	}
	return err
}

func (r *csvReader) column(name string) (int, error) {
	i := slices.Index(r.names, name)
	if i < 0 && name != "" {
		return i, fmt.Errorf("the header has no column %q: it has %.40q", name, r.names[:min(len(r.names), 20)])
	}
	return i, nil
}
