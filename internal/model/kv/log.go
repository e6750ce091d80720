package kv

// AppendLogKey appends the key that a row has in a changelog. Package state sets it, and so needs no exported function for the purpose.
var AppendLogKey func(dst []byte, segment int64, key []byte) []byte
