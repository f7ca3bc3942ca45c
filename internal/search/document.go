package search

import (
	"math"

	index "github.com/blevesearch/bleve_index_api"
)

// termsField has all of a passage's terms.
const termsField = "t"

// maxCounted keeps a word's count, and a passage's length, to one byte of the index.
const maxCounted = 63

// counts are shared by all documents, as the library reads only the number. A term with none takes no part in ranking, and less room.
var counts = func() (all [maxCounted + 1]index.TokenFreq) {
	for n := range all {
		all[n].SetFrequency(n)
	}
	return all
}()

// document is a passage as the library takes it. The embedded interfaces stand for methods that building a segment does not call.
type document struct {
	index.Document
	id, terms field
}

// newDocument returns nil if the text has no words. labels are terms that narrow a search, such as the owner's.
func newDocument(p passage, text string, labels ...string) *document {
	w := cut(text)
	if len(w.parts) == 0 {
		return nil
	}
	terms := make(index.TokenFrequencies, min(len(w.parts), 1024)+len(labels))
	label := func(term string) { terms[term] = &counts[0] }
	w.eachTerm(func(term string) {
		n := 1
		if before := terms[term]; before != nil {
			n = min(before.Frequency()+1, maxCounted)
		}
		terms[term] = &counts[n]
	}, label)
	for _, term := range append(labels, sessionTerm(p.session)) {
		label(term)
	}
	length := min(int(math.Ceil(math.Sqrt(float64(len(w.parts))))), maxCounted)
	return &document{
		id:    field{name: "_id", options: index.StoreField, value: p.encode()},
		terms: field{name: termsField, options: index.IndexField, length: length, terms: terms},
	}
}

// partsOf is about how many parts a passage has. Its stored length is the root of that, and the library's norm is one over the root of the length.
func partsOf(norm float64) float64 { return 1 / (norm * norm * norm * norm) }

func (d *document) VisitFields(visit index.FieldVisitor)       { visit(&d.id); visit(&d.terms) }
func (d *document) VisitComposite(index.CompositeFieldVisitor) {}

type field struct {
	index.Field
	name    string
	options index.FieldIndexingOptions
	value   []byte
	length  int
	terms   index.TokenFrequencies
}

func (f *field) Name() string                                     { return f.name }
func (f *field) Options() index.FieldIndexingOptions              { return f.options }
func (f *field) Value() []byte                                    { return f.value }
func (f *field) AnalyzedLength() int                              { return f.length }
func (f *field) AnalyzedTokenFrequencies() index.TokenFrequencies { return f.terms }
func (f *field) ArrayPositions() []uint64                         { return nil }
func (f *field) EncodedFieldType() byte                           { return 't' }
func (f *field) NumPlainTextBytes() uint64                        { return 0 }
