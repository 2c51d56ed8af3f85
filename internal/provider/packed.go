package provider

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
)

// packed is a value in MessagePack, in which the CLI sends and takes all but a stored state.
type packed = msgpack.RawMessage

var (
	packedNull      = packed{0xc0}
	packedUnknown   = packed{0xd4, 0, 0}
	packedEmptyList = packed{0x90}
)

// rewrite returns an object with each attribute as replace gives it. It decodes only their names.
// A null object stays null.
func rewrite(object packed, replace func(name string, attribute packed) (packed, error)) (packed, error) {
	reader := bytes.NewReader(object)
	decoder := msgpack.NewDecoder(reader) // It reads no further ahead than it decodes.
	offset := func() int { return len(object) - reader.Len() }

	count, err := decoder.DecodeMapLen()
	if err != nil {
		return nil, fmt.Errorf("read a group: %w", err)
	}
	pieces := [][]byte{object[:offset()]}
	for range count {
		nameStart := offset()
		name, err := decoder.DecodeString()
		if err != nil {
			return nil, fmt.Errorf("read a group: %w", err)
		}
		start := offset()
		if err := decoder.Skip(); err != nil {
			return nil, fmt.Errorf("read a group's %s: %w", name, err)
		}
		attribute, err := replace(name, object[start:offset()])
		if err != nil {
			return nil, fmt.Errorf("convert a group's %s: %w", name, err)
		}
		pieces = append(pieces, object[nameStart:start], attribute)
	}
	return bytes.Join(pieces, nil), nil
}

// A field is null, unknown or known. Its value is zero unless it is known.
type field[T any] struct {
	value T
	kind  fieldKind
}

type fieldKind int

const (
	nullKind fieldKind = iota
	unknownKind
	knownKind
)

func knownField[T any](value T) field[T] { return field[T]{value: value, kind: knownKind} }

func unknownField[T any]() field[T] { return field[T]{kind: unknownKind} }

func textOrNull(text string) field[string] {
	if text == "" {
		return field[string]{}
	}
	return knownField(text)
}

func textOrUnknown(text string) field[string] {
	if text == "" {
		return unknownField[string]()
	}
	return knownField(text)
}

func (f *field[T]) EncodeMsgpack(encoder *msgpack.Encoder) error {
	switch f.kind {
	case nullKind:
		return encoder.EncodeNil()
	case unknownKind:
		return packedUnknown.EncodeMsgpack(encoder)
	default:
		return encoder.Encode(f.value)
	}
}

// DecodeMsgpack is for a state, in which nothing is unknown.
func (f *field[T]) DecodeMsgpack(decoder *msgpack.Decoder) error {
	if code, _ := decoder.PeekCode(); code == packedNull[0] {
		return decoder.Skip()
	}
	f.kind = knownKind
	return decoder.Decode(&f.value)
}

func (f *field[T]) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	f.kind = knownKind
	return json.Unmarshal(text, &f.value)
}
