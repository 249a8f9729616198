package crewline

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"google.golang.org/grpc/codes"

	pb "crewline/gen/crewline/v1"
)

// An upload adds this file to tell agents the git version. It is none of the user's.
const gitDescription = ".crewline-git-describe"

// Download writes a snapshot into a new or empty folder. One that fails leaves the folder empty.
func (c *Client) Download(ctx context.Context, snapshotID, folder string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	if present, err := os.ReadDir(folder); err != nil {
		return err
	} else if len(present) > 0 {
		return fmt.Errorf("%s is not empty; choose a new or empty folder", folder)
	}
	return c.persist(ctx, func(func()) error {
		ctx, cancel := context.WithTimeout(ctx, c.timeout)
		defer cancel()
		staging, err := os.MkdirTemp(folder, ".crewline-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(staging)
		stream, err := pb.NewWorkspaceServiceClient(c.Conn).Download(ctx, &pb.DownloadRequest{SnapshotId: snapshotID})
		if err != nil {
			return err
		}
		if err := receive(stream, staging); err != nil {
			return err
		}
		entries, err := os.ReadDir(staging)
		for _, entry := range entries {
			if err == nil && entry.Name() != gitDescription {
				err = os.Rename(filepath.Join(staging, entry.Name()), filepath.Join(folder, entry.Name()))
			}
		}
		return err
	})
}

func receive(stream pb.WorkspaceService_DownloadClient, root string) error {
	links := map[string]string{}
	unfinished := ""
	for {
		reply, err := stream.Recv()
		if err == io.EOF {
			break
		} else if err != nil {
			return err
		}
		chunk := reply.GetChunk()
		if !staysInside(chunk.GetPath(), chunk.GetLinkTarget()) {
			return badSnapshot(chunk.GetPath(), "leaves the folder")
		}
		if unfinished != "" && unfinished != chunk.Path {
			break
		}
		file := filepath.Join(root, chunk.Path)
		if err := makeParents(root, chunk); err != nil {
			return err
		}
		if chunk.LinkTarget != "" {
			links[file] = chunk.LinkTarget
		} else if err := write(file, chunk, unfinished == ""); err != nil {
			return err
		}
		if unfinished = ""; chunk.More {
			unfinished = chunk.Path
		}
	}
	if unfinished != "" {
		return badSnapshot(unfinished, "is cut short")
	}
	// Links come after every file and folder, so nothing is written through one.
	for file, target := range links {
		if err := os.Symlink(target, file); err != nil {
			return err
		}
	}
	return nil
}

// makeParents makes the folders above a file, and closes the private ones before anything is written in them.
func makeParents(root string, chunk *pb.FileChunk) error {
	parts := strings.Split(chunk.Path, "/")
	if err := os.MkdirAll(filepath.Join(root, path.Dir(chunk.Path)), 0o777); err != nil {
		return err
	}
	for _, depth := range chunk.PrivateFolders {
		if uint64(depth) >= uint64(len(parts)) {
			continue
		}
		if err := os.Chmod(filepath.Join(root, filepath.Join(parts[:depth]...)), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func write(file string, chunk *pb.FileChunk, first bool) error {
	flags := os.O_WRONLY | os.O_APPEND
	if first {
		flags |= os.O_CREATE | os.O_EXCL
	}
	mode := fs.FileMode(0o666)
	if chunk.Private {
		mode = 0o600
	}
	content, err := os.OpenFile(file, flags, mode)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := content.Write(chunk.Data); err != nil {
		return err
	}
	if chunk.Executable && !chunk.More {
		info, err := content.Stat()
		if err != nil {
			return err
		}
		if err := content.Chmod(info.Mode() | info.Mode()&0o444>>2); err != nil {
			return err
		}
	}
	return content.Close()
}

func staysInside(name, target string) bool {
	if !fs.ValidPath(name) || name == "." || runtime.GOOS == "windows" && strings.ContainsAny(name+target, `\:`) {
		return false
	}
	// Only a target in normal form can be judged by its text: in "a/..", "a" could itself be a link.
	return target == "" ||
		target == path.Clean(target) && !path.IsAbs(target) && fs.ValidPath(path.Join(path.Dir(name), target))
}

func badSnapshot(name, fault string) error {
	return &Error{Status: codes.DataLoss, Reason: "BAD_SNAPSHOT", Message: fmt.Sprintf("%q %s", name, fault)}
}
