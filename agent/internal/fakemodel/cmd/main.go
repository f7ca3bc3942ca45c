// Command cmd runs the fake model on a free loopback port until it is killed. Its
// first line of output is its address, http://127.0.0.1:PORT.
//
// It follows fakemodel.Obey or, with -callback URL, fakemodel.Forward.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"

	"github.com/turnlog/turnlog/agent/internal/fakemodel"
)

func main() {
	callback := flag.String("callback", "", "post each request to this `URL`, and send its answer")
	flag.Parse()
	script := fakemodel.Obey
	if *callback != "" {
		script = fakemodel.Forward(*callback)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, fakemodel.New(script)))
}
