package crewline.client;

import static java.nio.file.StandardOpenOption.APPEND;

import crewline.v1.DownloadResponse;
import crewline.v1.FileChunk;
import io.grpc.Status.Code;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Writes a download into a new or empty folder: all of it, or nothing. */
final class Download {
  // An upload adds this file to tell agents the git version. It is none of the user's.
  private static final String GIT_DESCRIPTION = ".crewline-git-describe";

  private Download() {}

  static void save(Iterator<DownloadResponse> replies, Path folder) throws IOException {
    if (!Files.isDirectory(folder)) {
      Files.createDirectories(folder);
    }
    if (!entries(folder).isEmpty()) {
      throw new IOException(folder + " is not empty; choose a new or empty folder");
    }
    // Only its owner can enter a temporary folder, so nobody sees a file before its mode is set.
    Path staging = Files.createTempDirectory(folder, ".crewline-");
    try {
      receive(replies, staging);
      for (Path entry : entries(staging)) {
        if (!entry.endsWith(GIT_DESCRIPTION)) {
          Files.move(entry, folder.resolve(entry.getFileName()));
        }
      }
    } finally {
      try (Stream<Path> left = Files.walk(staging)) {
        for (Path path : left.sorted(Comparator.reverseOrder()).toList()) {
          Files.delete(path);
        }
      }
    }
  }

  private static void receive(Iterator<DownloadResponse> replies, Path root) throws IOException {
    Map<Path, Path> links = new HashMap<>();
    String unfinished = "";
    while (replies.hasNext()) {
      FileChunk chunk = replies.next().getChunk();
      if (!staysInside(chunk.getPath(), chunk.getLinkTarget())) {
        throw badSnapshot(chunk.getPath(), "leaves the folder");
      }
      if (!unfinished.isEmpty() && !unfinished.equals(chunk.getPath())) {
        break;
      }
      Path file = root.resolve(chunk.getPath());
      Files.createDirectories(file.getParent());
      if (!chunk.getLinkTarget().isEmpty()) {
        links.put(file, Path.of(chunk.getLinkTarget()));
      } else {
        if (unfinished.isEmpty()) {
          create(root, file, chunk);
        }
        Files.write(file, chunk.getData().toByteArray(), APPEND);
        boolean isProgram = chunk.getExecutable() && !chunk.getMore();
        if (isProgram && !file.toFile().setExecutable(true, chunk.getPrivate())) {
          throw new IOException(file + " cannot be made executable");
        }
      }
      unfinished = chunk.getMore() ? chunk.getPath() : "";
    }
    if (!unfinished.isEmpty()) {
      throw badSnapshot(unfinished, "is cut short");
    }
    // Links come after every file and folder, so nothing is written through one.
    for (Map.Entry<Path, Path> link : links.entrySet()) {
      Files.createSymbolicLink(link.getKey(), link.getValue());
    }
  }

  /** Makes an empty file, with it and its folders as private as the chunk says. Windows has no such modes. */
  private static void create(Path root, Path file, FileChunk chunk) throws IOException {
    Files.createFile(file);
    if (!root.getFileSystem().supportedFileAttributeViews().contains("posix")) {
      return;
    }
    if (chunk.getPrivate()) {
      Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-------"));
    }
    Path path = root.relativize(file);
    for (int depth = 1; depth < path.getNameCount(); depth++) {
      if (chunk.getPrivateFoldersList().contains(depth)) {
        Path folder = root.resolve(path.subpath(0, depth));
        Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwx------"));
      }
    }
  }

  private static boolean staysInside(String path, String target) {
    List<String> parts = List.of(path.split("/", -1));
    boolean foreign = File.separatorChar == '\\' && (path + target).matches("(?s).*[\\\\:].*");
    if (foreign || !onlyNames(parts)) {
      return false;
    }
    // Only a target in normal form can be judged by its text: in "a/..", "a" could itself be a link.
    List<String> steps = List.of(target.split("/", -1));
    int climbs = Collections.frequency(steps, "..");
    return target.isEmpty()
        || target.equals(".")
        || climbs < parts.size() && onlyNames(steps.subList(climbs, steps.size()));
  }

  private static boolean onlyNames(List<String> parts) {
    return Collections.disjoint(parts, List.of("", ".", ".."));
  }

  private static List<Path> entries(Path folder) throws IOException {
    try (Stream<Path> entries = Files.list(folder)) {
      return entries.toList();
    }
  }

  private static CrewlineException badSnapshot(String path, String fault) {
    return new CrewlineException(Code.DATA_LOSS, "BAD_SNAPSHOT", "\"" + path + "\" " + fault, "");
  }
}
