package journal

import "go.etcd.io/bbolt"

// Verify checks the store in dir, which must not be open for writing.
func Verify(dir string, opts Options) error {
	opts.ReadOnly = true
	j, err := Open(dir, opts)
	if err != nil {
		return err
	}
	defer j.Close()
	return j.view(func(tx *bbolt.Tx) error {
		return tx.Bucket(rowsBucket).ForEach(func(key, row []byte) error { _, err := decodeRow(key, row); return err })
	})
}
