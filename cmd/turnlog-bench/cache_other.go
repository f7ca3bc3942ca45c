//go:build !linux

package main

import "errors"

const canDropFromCache = false

func dropFromCache(string) error { return errors.ErrUnsupported }
