package pages

import (
	"fmt"
	"reflect"

	"go.etcd.io/bbolt"
)

// bbolt does not tell which pages a transaction is about to rewrite, so these fields of its types are read by reflection.
var (
	mapField        = fieldOf(reflect.TypeFor[bbolt.DB](), "dataref", reflect.Slice)
	rootField       = fieldOf(reflect.TypeFor[bbolt.Tx](), "root", reflect.Struct)
	bucketsField    = fieldOf(reflect.TypeFor[bbolt.Bucket](), "buckets", reflect.Map)
	nodesField      = fieldOf(reflect.TypeFor[bbolt.Bucket](), "nodes", reflect.Map)
	unbalancedField = func() *reflect.StructField {
		if nodesField == nil || nodesField.Type.Elem().Kind() != reflect.Pointer {
			return nil
		}
		return fieldOf(nodesField.Type.Elem().Elem(), "unbalanced", reflect.Bool)
	}()
)

func fieldOf(t reflect.Type, name string, kind reflect.Kind) *reflect.StructField {
	if field, ok := t.FieldByName(name); ok && field.Type.Kind() == kind {
		return &field
	}
	return nil
}

// CanCheckWrites is false in a program that is built with a bbolt whose insides differ. [CheckWrite] then passes everything.
var CanCheckWrites = mapField != nil && rootField != nil && bucketsField != nil && unbalancedField != nil

// CheckWrite checks the pages that tx will copy and free when it commits. bbolt would go by whatever a damaged one
// says: allocate gigabytes for a value, free the pages of others, and give the damage a new place in a sound tree.
func CheckWrite(tx *bbolt.Tx) error {
	if !CanCheckWrites {
		return nil
	}
	f := Within(tx, reflect.ValueOf(tx.DB()).Elem().FieldByIndex(mapField.Index).Bytes())
	if _, err := f.checkAlone(f.root, span{holdsBuckets: true}); err != nil {
		return err
	}
	opened := reflect.ValueOf(tx).Elem().FieldByIndex(rootField.Index).FieldByIndex(bucketsField.Index)
	for name, bucket := range opened.Seq2() {
		w := rewrite{File: f, changed: map[uint64]bool{}}
		for id, node := range bucket.Elem().FieldByIndex(nodesField.Index).Seq2() {
			w.changed[id.Uint()] = true
			w.merges = w.merges || node.Elem().FieldByIndex(unbalancedField.Index).Bool()
		}
		if root := uint64(tx.Bucket([]byte(name.String())).Root()); root != 0 && w.changed[root] {
			if err := w.check(root, span{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// rewrite is what a transaction does to one bucket.
type rewrite struct {
	*File
	changed map[uint64]bool
	merges  bool // It has deleted keys, so a changed page may take in its neighbour, which may be below a neighbour of its parent.
}

func (w *rewrite) check(id uint64, s span) error {
	if s.depth >= maxDepth {
		return fmt.Errorf("page %d lies too deep", id)
	}
	p, err := w.checkAlone(id, s)
	if err != nil || p.kind() == leafPage {
		return err
	}
	last := p.count() - 1
	isChanged := func(i int) bool { return i >= 0 && i <= last && w.changed[p.childAt(i)] }
	for i := range p.count() {
		if isChanged(i) || (w.merges && (isChanged(i-1) || isChanged(i+1) || (s.depth > 0 && (i == 0 || i == last)))) {
			if err := w.check(p.child(i, s)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p page) childAt(i int) uint64 { return native.Uint64(p[pageHeaderSize+i*elementSize+8:]) }
