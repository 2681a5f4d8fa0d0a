// Go's own HTTP/2 client and server. Both give window back as the program reads, so small reads make many frames.
//
//	go_peer get URL CERT READ_SIZE     prints the protocol and the number of bytes in the answer
//	go_peer serve CERT KEY READ_SIZE   prints its URL, and answers each request with the same about its body
package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"

	"golang.org/x/net/http2"
)

func check(failure error) {
	if failure != nil {
		log.Fatal(failure)
	}
}

func count(source io.Reader, readSize int) (int, error) {
	piece := make([]byte, readSize)
	for total := 0; ; {
		size, failure := source.Read(piece)
		total += size
		if failure == io.EOF {
			return total, nil
		} else if failure != nil {
			return total, fmt.Errorf("after %d bytes: %w", total, failure)
		}
	}
}

func get(url string, cert string, readSize int) {
	text, failure := os.ReadFile(cert)
	check(failure)
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(text)
	// The copy of this package in Go 1.19's net/http sends a quarter of the updates that later ones do.
	client := http.Client{Transport: &http2.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}
	answer, failure := client.Get(url)
	check(failure)
	total, failure := count(answer.Body, readSize)
	check(failure)
	fmt.Println(answer.Proto, total, "compressed:", answer.Uncompressed)
}

func serve(cert string, key string, readSize int) {
	listener, failure := net.Listen("tcp", "127.0.0.1:0")
	check(failure)
	fmt.Printf("https://%s/\n", listener.Addr())
	check(http.ServeTLS(listener, http.HandlerFunc(func(out http.ResponseWriter, asked *http.Request) {
		total, failure := count(asked.Body, readSize)
		fmt.Fprintln(out, asked.Proto, total, failure)
	}), cert, key))
}

func main() {
	readSize, failure := strconv.Atoi(os.Args[4])
	check(failure)
	if os.Args[1] == "get" {
		get(os.Args[2], os.Args[3], readSize)
	} else {
		serve(os.Args[2], os.Args[3], readSize)
	}
}
